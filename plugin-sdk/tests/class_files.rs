//! Seeded random maps and class files: the sound ones are read right, and none makes it panic.

use stackglot_sdk::classfile::ClassFile;
use stackglot_sdk::source_map::SourceMap;
use std::collections::HashMap;

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Replaces a few short stretches by `pieces`.
    fn damage(&mut self, bytes: &[u8], pieces: &[&[u8]]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        for _ in 0..=self.below(4) {
            let (start, piece) = (self.below(bytes.len() + 1), self.pick(pieces));
            let length = [piece.len(), self.below(4)][self.below(2)];
            bytes.splice(start..bytes.len().min(start + length), piece.iter().copied());
        }
        bytes
    }
}

/// The file's name and the line, by the line of the class file.
type Places = HashMap<u32, (String, u32)>;

/// A sound map in any of the format's spellings, and its meaning, which is worked out line by line.
fn sound_map(random: &mut Random) -> (String, Places) {
    let mut lines = ["SMAP", "Page.java", "Page", "*S Other", "*F", "1 other", "*L", "1#1,999:1"]
        .map(String::from)
        .to_vec();
    lines.extend(
        [random.pick(&["*E", "*V\nvendor\n1:1", "*Z\n2:2"]), "*S Page", "*F"].map(String::from),
    );
    let ids = [0, 7, 3];
    for id in ids {
        let with_path = format!("+ {id} página {id}\nfolder/página {id}");
        lines.push([with_path, format!("{id} página {id}")][random.below(2)].clone());
    }
    lines.push("*L".to_owned());

    let (mut places, mut id) = (Places::new(), 0);
    for _ in 0..random.below(12) {
        let [input, count, output, step] = [(1, 50), (0, 4), (1, 60), (0, 4)]
            .map(|(least, span)| least + random.below(span) as u32);
        let mut line = input.to_string();
        if random.below(2) == 0 {
            id = random.pick(&ids);
            line += &format!("#{id}");
        }
        let optional = |number: u32| if number == 1 { String::new() } else { format!(",{number}") };
        lines.push(format!("{line}{}:{output}{}", optional(count), optional(step)));
        let mut outputs = output..;
        for source in input..input + count {
            for output in outputs.by_ref().take(step as usize) {
                places.entry(output).or_insert((format!("página {id}"), source));
            }
        }
    }
    let text = lines.join("\n") + random.pick(&["\n*E", "\n*E\n"]);
    (text.replace('\n', random.pick(&["\n", "\r\n", "\r"])), places)
}

fn place(map: &SourceMap, line: u32) -> Option<(String, u32)> {
    let stratum = map.default_stratum()?;
    let place = stratum.place(line)?;
    Some((stratum.files()[place.file].name.clone(), place.line))
}

#[test]
fn a_sound_map_gives_each_line_its_first_source() {
    let mut random = Random(1);
    for _ in 0..2000 {
        let (text, places) = sound_map(&mut random);
        let map = SourceMap::parse(&text).expect(&text);
        for line in 0..80 {
            assert_eq!(place(&map, line).as_ref(), places.get(&line), "line {line} of {text:?}");
        }
    }
}

#[test]
fn a_damaged_map_never_panics() {
    let pieces = [
        "",
        "*",
        "*é",
        "\n*",
        "\r",
        "\n",
        "#",
        ",",
        ":",
        "+",
        " ",
        "0",
        "-1",
        "\0",
        "*S",
        "*F",
        "*L",
        "4294967295",
        "99999999999",
    ];
    let (mut random, mut accepted) = (Random(2), 0);
    for _ in 0..30_000 {
        let text = sound_map(&mut random).0;
        let bytes = random.damage(text.as_bytes(), &pieces.map(str::as_bytes));
        let Some(map) = SourceMap::parse(&String::from_utf8_lossy(&bytes)) else { continue };
        accepted += 1;
        for line in (0..80).chain([u32::MAX - 1, u32::MAX]) {
            assert!(place(&map, line).is_none_or(|(_, line)| line > 0));
        }
    }
    assert!((3000..27_000).contains(&accepted), "{accepted}");
}

#[test]
fn numbers_at_the_limit_do_not_overflow() {
    let max = u32::MAX;
    let text = format!("SMAP\nA\nA\n*S A\n*F\n0 a\n*L\n{max},{max}:1\n1,{max}:0,{max}\n*E");
    let map = SourceMap::parse(&text).unwrap();
    let lines = [0, 1, 2, max].map(|line| place(&map, line).map(|(_, line)| line));
    assert_eq!(lines, [Some(1), Some(max), None, None]);
}

#[test]
fn a_map_that_is_cut_short_or_embeds_another_is_refused() {
    let whole = "SMAP\nA.java\nA\n*S A\n*F\n+ 1 a\nx/a\n*L\n1#1,20:100\n*E";
    assert!(SourceMap::parse(whole).is_some());
    assert!((0..whole.len()).all(|size| SourceMap::parse(&whole[..size]).is_none()));
    assert!(
        SourceMap::parse(&whole.replace("*S A", &format!("*O B\n{whole}\n*C B\n*S A"))).is_none()
    );
}

/// The class `A`, with a source map, an annotation, and a method that has every table.
fn class_file() -> Vec<u8> {
    let shorts =
        |numbers: &[u16]| numbers.iter().flat_map(|n| n.to_be_bytes()).collect::<Vec<u8>>();
    let attribute = |name, body: &[u8]| [&shorts(&[name, 0, body.len() as u16]), body].concat();
    let texts = [
        "A",
        "run",
        "Code",
        "LineNumberTable",
        "LocalVariableTable",
        "SourceDebugExtension",
        "RuntimeVisibleAnnotations",
    ];
    let pool = texts.map(|text| [&[1], &*shorts(&[text.len() as u16]), text.as_bytes()].concat());
    let code = [
        shorts(&[1, 1, 0, 2, 0x00B1, 1, 0, 1, 1, 0, 2]),
        attribute(4, &shorts(&[2, 0, 8, 1, 9])),
        attribute(5, &shorts(&[1, 0, 2, 2, 1, 0])),
    ];
    [
        b"\xCA\xFE\xBA\xBE\0\0\0\x34\0\x09".to_vec(),
        pool.concat(),
        vec![7, 0, 1],
        shorts(&[0, 8, 0, 0, 0, 1, 0, 2, 1, 1]),
        attribute(3, &code.concat()),
        shorts(&[2]),
        attribute(6, b"SMAP\nA\nA\n*S A\n*F\n0 a\n*L\n3:9\n*E"),
        attribute(7, &[&shorts(&[1, 1, 1, 2]), &b"[\0\x01s\0\x02"[..]].concat()),
    ]
    .concat()
}

/// Reads all that there is to read, and gives the source line of the method's last line.
fn read_all(bytes: &[u8]) -> Option<(String, u32)> {
    let class = ClassFile::parse(bytes)?;
    let members = (0..12).filter_map(|index| class.pool.member(index)).map(|member| member.name);
    class
        .pool
        .texts()
        .chain(members)
        .chain(class.source_file())
        .for_each(|text| drop(text.decode()));
    let (annotation, map) = (class.annotation("A"), SourceMap::of(&class));
    let code = class.code(class.method("run", "A")?)?;
    annotation?.get("run")?;
    place(&map?, code.lines.last()?.1.into())
}

#[test]
fn a_damaged_class_file_never_panics() {
    let whole = class_file();
    assert_eq!(read_all(&whole), Some(("a".to_owned(), 3)));
    assert!((0..whole.len()).all(|size| read_all(&whole[..size]).is_none()));
    let pieces: [&[u8]; 8] =
        [b"", b"\0", b"\x01", b"\x05", b"\x0A", b"\xFF\xFF", b"\xED\xA0", b"["];
    let mut random = Random(3);
    let survivors = (0..50_000).filter_map(|_| read_all(&random.damage(&whole, &pieces))).count();
    assert!(survivors > 100, "{survivors}");
}
