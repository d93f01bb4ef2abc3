//! Builds test plugins from `toy.wat`.

use crate::Scene;

/// Never returns.
pub const LOOP: &str = "(loop $forever (br $forever))";
/// Overflows its stack.
pub const RECURSE: &str = "(call $recurse)";
/// Takes all the memory that it can.
pub const HOG: &str = "(loop $more (drop (memory.grow (i32.const 16))) (br $more))";
/// What the SDK's panic hook does, if the text starts with `panic: `.
pub const PANIC: &str = "(call $say) (unreachable)";
/// Each owned frame becomes a function that the text names.
pub const REPLACE: &str =
    "(call $replace_owned (local.get $stack) (local.get $depth) (call $text))";
/// Rejects any `config` but an empty one, with the text as the reason.
pub const PICKY: &str = "(i32.store (i32.const 0) (i32.gt_u (local.get $length) (i32.const 2)))
    (i32.store (i32.const 4) (i32.const 1024)) (i32.store (i32.const 8) (global.get $text_length))";

/// A place for code in the skeleton.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum In {
    /// Among the module's fields.
    Items,
    /// When the host asks for memory.
    Realloc,
    /// In `configure`.
    Configure,
    /// In `classify`.
    Classify,
    /// In `transform`.
    Transform,
    /// In `decide`.
    Decide,
}

/// A plugin in the WebAssembly text format.
#[derive(Clone)]
pub struct Toy {
    /// Its name in the manifest.
    pub name: String,
    manifest: String,
    text: String,
    interface: &'static str,
    code: Vec<(In, String)>,
}

impl Toy {
    /// Shows the frames of the methods in `letters` as a function with the plugin's name.
    pub fn language(name: &str, letters: &str) -> Self {
        let methods: Vec<_> = letters.chars().collect();
        let owns = format!("language = 'toy'\nowns.methods = {methods:?}");
        Self::new(name).declares(&owns).with(In::Transform, REPLACE)
    }

    /// Captures everything.
    pub fn decider(name: &str) -> Self {
        Self::new(name).declares("decider.per_site = false")
    }

    fn new(name: &str) -> Self {
        let (name, manifest) = (name.to_owned(), format!("name = '{name}'\n"));
        Self { text: name.clone(), name, manifest, interface: "1.0", code: Vec::new() }
    }

    /// Adds lines to the manifest.
    pub fn declares(mut self, lines: &str) -> Self {
        self.manifest += &format!("{lines}\n");
        self
    }

    /// Sets the text that its code can log or intern.
    pub fn text(self, text: &str) -> Self {
        Self { text: text.to_owned(), ..self }
    }

    /// Sets the version of the interface that it claims.
    pub fn interface(self, interface: &'static str) -> Self {
        Self { interface, ..self }
    }

    /// Replaces the code at one place.
    pub fn with(mut self, place: In, code: &str) -> Self {
        self.code.retain(|(other, _)| *other != place);
        self.code.push((place, code.to_owned()));
        self
    }

    /// The module.
    pub fn bytes(&self) -> Vec<u8> {
        let mut source = include_str!("toy.wat").replace("LENGTH", &self.text.len().to_string());
        for place in
            [In::Items, In::Realloc, In::Configure, In::Classify, In::Transform, In::Decide]
        {
            let code = self.code.iter().find(|(other, _)| *other == place);
            let word = format!("{place:?}").to_uppercase();
            source = source.replace(&word, code.map_or("", |(_, code)| code));
        }
        let module = source.replace("TEXT", &self.text);
        let (fields, _) = module.rsplit_once(')').unwrap();
        let (interface, manifest) = (self.interface, &self.manifest);
        wat::parse_str(format!(
            r#"{fields} (@custom "stackglot-interface" "{interface}") (@custom "stackglot-manifest" {manifest:?}))"#
        ))
        .unwrap()
    }

    /// Its path in a scene.
    pub fn file(&self) -> String {
        format!("plugins/{}.wasm", self.name)
    }

    /// Writes it to that path.
    pub fn install(&self, scene: &Scene) {
        scene.write(self.file(), self.bytes());
    }
}
