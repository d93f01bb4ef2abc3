//! Source maps, alone and in a class: sound ones are read right, and none causes a panic.

use proptest::collection::vec;
use proptest::prelude::*;
use stackglot_fuzz::cases;
use stackglot_fuzz::strategy::{damage, one_of, text};
use stackglot_sdk::classfile::ClassFile;
use stackglot_sdk::source_map::SourceMap;
use std::collections::HashMap;

/// The file's name and the line, by the line of the class file.
type Places = HashMap<u32, (String, u32)>;

/// A sound map in any of the format's spellings, and its meaning, which is worked out line by line.
fn sound_map() -> impl Strategy<Value = (String, Places)> {
    const IDS: [u32; 3] = [0, 7, 3];
    let span = (1..=50_u32, prop::option::of(one_of(&IDS)), 0..4_u32, 1..=60_u32, 0..4_u32);
    let other_section = one_of(&["*E", "*V\nvendor\n1:1", "*Z\n2:2"]);
    let ends = (one_of(&["\n*E", "\n*E\n"]), one_of(&["\n", "\r\n", "\r"]));
    (other_section, any::<[bool; 3]>(), vec(span, 0..12), ends).prop_map(
        |(other, have_paths, spans, (end, line_end))| {
            let mut text = format!(
                "SMAP\nPage.java\nPage\n*S Other\n*F\n1 other\n*L\n1#1,999:1\n{other}\n*S Page\n*F"
            );
            for (id, has_path) in IDS.into_iter().zip(have_paths) {
                text += &match has_path {
                    true => format!("\n+ {id} página {id}\nfolder/página {id}"),
                    false => format!("\n{id} página {id}"),
                };
            }
            text += "\n*L";
            let (mut places, mut id) = (Places::new(), 0);
            for (input, file, count, output, step) in spans {
                id = file.unwrap_or(id);
                let file = file.map(|id| format!("#{id}")).unwrap_or_default();
                let optional =
                    |number| if number == 1 { String::new() } else { format!(",{number}") };
                text += &format!("\n{input}{file}{}:{output}{}", optional(count), optional(step));
                let mut outputs = output..;
                for source in input..input + count {
                    for output in outputs.by_ref().take(step as usize) {
                        places.entry(output).or_insert((format!("página {id}"), source));
                    }
                }
            }
            ((text + end).replace('\n', line_end), places)
        },
    )
}

fn place(map: &SourceMap, line: u32) -> Option<(String, u32)> {
    let stratum = map.default_stratum()?;
    let place = stratum.place(line)?;
    Some((stratum.files()[place.file].name.clone(), place.line))
}

#[test]
fn a_sound_map_gives_each_line_its_first_source() {
    cases(2000, sound_map(), |(text, places)| {
        let map = SourceMap::parse(&text).expect(&text);
        for line in 0..80 {
            assert_eq!(place(&map, line).as_ref(), places.get(&line), "line {line} of {text:?}");
        }
        true
    });
}

#[test]
fn a_damaged_map_never_panics() {
    let pieces = ["*", "*é", "\n*", "\r", "#", ",", ":", "+", "*S", "*F", "*L", "4294967295"];
    let edits = vec((any::<prop::sample::Index>(), 0..4_usize, text(&pieces, 1)), 1..=4);
    let accepted = cases(10_000, (sound_map(), edits), |((mut text, _), edits)| {
        for (start, length, piece) in edits {
            let start = text.floor_char_boundary(start.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + length), &piece);
        }
        let Some(map) = SourceMap::parse(&text) else { return false };
        for line in (0..80).chain([u32::MAX - 1, u32::MAX]) {
            assert!(place(&map, line).is_none_or(|(_, line)| line > 0));
        }
        true
    });
    assert!((0.1..0.9).contains(&accepted), "{accepted}");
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
    let survivors = cases(20_000, (damage(1), damage(1)), |(first, second)| {
        let once = first.to(&whole);
        !once.is_empty() && read_all(&once).and(read_all(&second.to(&once))).is_some()
    });
    assert!(survivors > 0.002, "{survivors}");
}
