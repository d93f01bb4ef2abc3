//! The host's reader of class files, beside the plugins' own, on what three compilers wrote.

use stackglot_fuzz::{cases, corpus};
use stackglot_source_map::ClassFile;
use stackglot_variables::{lines, variables_at};

#[test]
fn the_readers_agree_on_a_whole_class_and_survive_a_damaged_one() {
    let sources =
        [("h2", "org/h2/mvstore"), ("kotlin-2.4", "kotlin/text"), ("clojure-1.12", "clojure/java")];
    let classes = sources.map(|(runtime, package)| corpus::class_files(runtime, package)).concat();
    let answered = cases(3000, |random| {
        let whole = random.pick(&classes);
        let class = ClassFile::parse(whole).expect("a compiler wrote it");
        let with_code = class.methods.iter().filter_map(|it| Some((it, class.code(it)?)));
        let with_code: Vec<_> = with_code.filter(|(_, code)| !code.lines.is_empty()).collect();
        if with_code.is_empty() {
            return false;
        }
        let (method, code) = random.pick(&with_code);
        let (name, descriptor) = (&*method.name.decode(), &*method.descriptor.decode());
        let table = lines(whole, name, descriptor).expect("the method is there");
        assert!(code.lines.iter().all(|line| table.contains(line)), "{name}");
        assert!(variables_at(whole, name, descriptor, 0).is_some(), "{name}");

        let (damaged, &(bci, _)) = (random.damage_bytes(whole), random.pick(&code.lines));
        if let Some(class) = ClassFile::parse(&damaged) {
            class.methods.iter().for_each(|method| drop(class.code(method)));
            drop((class.source_map(), class.bootstrap_arguments()));
        }
        let Some(variables) = variables_at(&damaged, name, descriptor, bci) else { return false };
        assert!(variables.is_sorted_by(|a, b| a.slot < b.slot), "{variables:?}");
        true
    });
    assert!((0.05..0.9).contains(&answered), "{answered}");
}
