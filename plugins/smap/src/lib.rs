//! Frames of any class with a JSR-45 source map. The map gives files and lines; it has no names.

#[cfg(test)]
mod properties;

use stackglot_sdk::classfile::ClassFile;
use stackglot_sdk::source_map::{SourceMap, Stratum};
use stackglot_sdk::{Function, FunctionId, Method, Notice, Plugin, Role, Stack, Value};
use std::collections::HashMap;

/// The most lines that are remembered, in all methods together. An instance has 16 MiB.
const MAX_LINES: usize = 200_000;
/// The most class files that one capture reads, to keep within a call's time limit.
const MAX_READS: usize = 16;

/// The mapped lines of one method: the JVM's line, in order, with the frame that it stands for.
type Lines = Vec<(u32, FunctionId, u32)>;

#[derive(Default)]
struct Smap {
    /// By method. `None` if the class file or its map cannot be read.
    methods: HashMap<u32, Option<Lines>>,
    remembered: usize,
    unreadable: Notice,
}

impl Plugin for Smap {
    fn classify(&mut self, method: &Method) -> Role {
        if !method.has_lines() {
            return Role::Keep;
        }
        match self.learn(method) {
            Some(lines) if !lines.is_empty() => Role::NeedsMore,
            _ => Role::Keep,
        }
    }

    fn transform(&mut self, stack: &Stack, _: Value) {
        let mut reads = 0;
        for frame in stack.needs_more() {
            if !self.methods.contains_key(&frame.method_id()) && reads < MAX_READS {
                reads += 1;
                self.learn(&frame.method());
            }
            let Some(Some(lines)) = self.methods.get(&frame.method_id()) else { continue };
            let index = |line| lines.binary_search_by_key(&line, |&(host, ..)| host).ok();
            match frame.line().and_then(index).map(|index| lines[index]) {
                Some((_, function, line)) => frame.show(function, line),
                // Generated code that no line of the source stands for.
                None => frame.keep(),
            }
        }
    }
}

stackglot_sdk::plugin!(Smap);

impl Smap {
    fn learn(&mut self, method: &Method) -> Option<&Lines> {
        let lines = method.class_file().and_then(|bytes| {
            let lines = read(method, &bytes);
            if lines.is_none() {
                let class = method.class();
                self.unreadable.say(&format!(
                    "the source map of {class} is malformed; such classes show as Java frames"
                ));
            }
            lines
        });
        let size = 4 + lines.as_ref().map_or(0, Vec::len);
        if self.remembered + size > MAX_LINES {
            (self.methods, self.remembered) = Default::default();
        }
        self.remembered += size;
        self.methods.entry(method.id()).insert_entry(lines).into_mut().as_ref()
    }
}

fn read(method: &Method, class_file: &[u8]) -> Option<Lines> {
    let class = ClassFile::parse(class_file)?;
    let map = SourceMap::of(&class)?;
    let stratum = map.default_stratum()?;
    // Every class has this one, which is its own line table.
    if stratum.name() == "Java" {
        return Some(Vec::new());
    }
    let code = class.code(class.method(method.name(), method.descriptor())?)?;
    let mut host_lines: Vec<u32> = code.lines.iter().map(|&(_, line)| line.into()).collect();
    host_lines.sort_unstable();
    host_lines.dedup();

    let (name, language) = (format!("{}.{}", method.class(), method.name()), language(stratum));
    let mut function = Function::named(&name);
    if let Some(language) = &language {
        function = function.language(language);
    }
    let mapped = host_lines.into_iter().filter_map(|host| {
        let place = stratum.place(host)?;
        let file = &stratum.files()[place.file];
        Some((host, function.file(&**file.path.as_ref().unwrap_or(&file.name)).id(), place.line))
    });
    Some(mapped.collect())
}

/// The stratum's name, if it will do as a `lang`.
fn language(stratum: &Stratum) -> Option<String> {
    let name = stratum.name().to_ascii_lowercase();
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    (is_plain && (1..=64).contains(&name.len()) && name != "java").then_some(name)
}
