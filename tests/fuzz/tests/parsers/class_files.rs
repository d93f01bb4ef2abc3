//! The reader of class files, on what three compilers wrote.

use proptest::prelude::*;
use proptest::sample::Index;
use stackglot_classfile::variables::variables_at;
use stackglot_fuzz::strategy::damage;
use stackglot_fuzz::{cases, corpus};
use stackglot_sdk::classfile::ClassFile;
use stackglot_sdk::source_map::SourceMap;

#[test]
fn a_whole_class_is_read_and_a_damaged_one_is_survived() {
    let sources =
        [("h2", "org/h2/mvstore"), ("kotlin-2.4", "kotlin/text"), ("clojure-1.12", "clojure/java")];
    let classes = sources.map(|(runtime, package)| corpus::class_files(runtime, package)).concat();
    let answered =
        cases(3000, (any::<[Index; 3]>(), damage(16)), |([class, method, line], damage)| {
            let whole = class.get(&classes);
            let class = ClassFile::parse(whole).expect("a compiler wrote it");
            let with_code = class.methods.iter().filter_map(|it| Some((it, class.code(it)?)));
            let with_code: Vec<_> = with_code.filter(|(_, code)| !code.lines.is_empty()).collect();
            if with_code.is_empty() {
                return false;
            }
            let (method, code) = method.get(&with_code);
            let (name, descriptor) = (&*method.name.decode(), &*method.descriptor.decode());
            assert!(variables_at(whole, name, descriptor, 0).is_some(), "{name}");

            let (damaged, &(bci, _)) = (damage.to(whole), line.get(&code.lines));
            if let Some(class) = ClassFile::parse(&damaged) {
                class.methods.iter().for_each(|method| drop(class.code(method)));
                drop((SourceMap::of(&class), class.bootstrap_arguments()));
            }
            let Some(variables) = variables_at(&damaged, name, descriptor, bci) else {
                return false;
            };
            assert!(variables.is_sorted_by(|a, b| a.slot < b.slot), "{variables:?}");
            true
        });
    assert!((0.05..0.9).contains(&answered), "{answered}");
}
