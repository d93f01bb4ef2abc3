//! A language whose methods have the role that their names say, and stacks made of names.

use stackglot_model::{
    Capture, Frame, Function, Grants, GuestState, HostFrame, Method, MethodId, Methods, Purpose,
    Snapshot,
};
use stackglot_resolve::{
    Edit, Failed, GuestVariable, LocalsSettings, Location, Manifest, Plugin, Renamed, Resolver,
    Role, Show,
};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Every method there is. One's line is its place here, from 1.
pub const METHODS: [&str; 12] = [
    "App.main",
    "App.lambda",
    "java.lang.reflect.Method.invoke",
    "Proxy.call",
    "toy.Rt.keep",
    "toy.Rt.hide",
    "toy.Rt.rename",
    "toy.Rt.builtin",
    "toy.Rt.forward",
    "toy.Rt.interpret",
    "toy.Rt.unreadable",
    "toy.Rt.fail",
];

pub struct Toy {
    manifest: Manifest,
    priority: i32,
    calls: AtomicU64,
    pub fails_to_transform: AtomicBool,
    pub is_set_aside: AtomicBool,
}

impl Toy {
    pub fn new(language: &str, priority: i32) -> Arc<Self> {
        let manifest = format!(
            "name = '{language}'\nlanguage = '{language}'\nowns.classes = ['toy.*']\n\
             read.calls = {{ thread_local = 'toy.State' }}"
        );
        let (calls, fails_to_transform, is_set_aside) = Default::default();
        let manifest = Manifest::parse(&manifest).unwrap();
        Arc::new(Self { manifest, priority, calls, fails_to_transform, is_set_aside })
    }

    fn function(&self, name: &str, file: Option<&str>) -> Arc<Function> {
        let java = Function::java(name.into(), file.map(Arc::from));
        Arc::new(Function { lang: self.manifest.name.as_str().into(), ..(*java).clone() })
    }
}

impl Plugin for Toy {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn grants(&self) -> Grants {
        Grants { heap: true, ..Grants::default() }
    }

    fn priority(&self) -> i32 {
        self.priority
    }

    fn is_set_aside(&self) -> bool {
        self.is_set_aside.load(Relaxed)
    }

    fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }

    fn classify(&self, methods: &Arc<dyn Methods>, method: MethodId) -> Result<Role, Failed> {
        self.calls.fetch_add(1, Relaxed);
        let rename = |name, file, location, forwards_to| {
            Role::Rename(Renamed { function: self.function(name, file), location, forwards_to })
        };
        Ok(match &*methods.get(method).unwrap().name {
            "keep" => Role::Keep,
            "hide" => Role::Hide,
            "rename" => rename("f", Some("a.toy"), Location::Host, vec![]),
            "builtin" => rename("map", None, Location::Caller, vec![]),
            "forward" => rename("g", Some("a.toy"), Location::NoLine, vec!["toy.Rt.rename".into()]),
            "fail" => return Err(Failed),
            _ => Role::NeedsMore,
        })
    }

    /// An `interpret` frame stands for two functions, of which the state names the inner one.
    fn transform(
        &self,
        methods: &Arc<dyn Methods>,
        frames: &[HostFrame],
        state: &Snapshot,
    ) -> Result<Vec<Edit>, Failed> {
        self.calls.fetch_add(1, Relaxed);
        let mut edits = Vec::new();
        for (index, frame) in frames.iter().enumerate() {
            if &*methods.get(frame.method()).unwrap().name == "interpret" {
                for (name, line) in
                    [(str::from_utf8(&state.0).unwrap(), Some(70)), ("outer", Some(80))]
                {
                    let function = self.function(name, Some("b.toy"));
                    edits.push(Edit {
                        index,
                        show: Show::Guest(Frame { function, line, unresolved: false }),
                    });
                }
            }
        }
        if self.fails_to_transform.load(Relaxed) { Err(Failed) } else { Ok(edits) }
    }

    fn variables(
        &self,
        _: &Arc<dyn Methods>,
        _: &[HostFrame],
        _: &Snapshot,
    ) -> Result<Vec<GuestVariable>, Failed> {
        let given =
            [(0, "x", Some("1")), (0, "x", Some("2")), (0, "key", Some("3")), (1, "y", None)];
        let variable = |(nth, name, value): (_, &str, Option<&str>)| GuestVariable {
            index: 0,
            nth,
            name: name.to_owned(),
            value: value.map(str::to_owned),
        };
        Ok(given.map(variable).into())
    }
}

pub fn resolver(toys: &[&Arc<Toy>]) -> Resolver {
    Resolver::new(
        toys.iter().map(|toy| (*toy).clone() as Arc<dyn Plugin>),
        LocalsSettings::default(),
    )
}

struct Table(Vec<Method>);

impl Methods for Table {
    fn serial(&self) -> u64 {
        1
    }

    fn get(&self, id: MethodId) -> Option<&Method> {
        self.0.get(id.0 as usize)
    }

    fn class_file(&self, _: MethodId) -> Option<Arc<[u8]>> {
        None
    }
}

pub fn state(purpose: Purpose) -> GuestState {
    GuestState { guest: 0, purpose, snapshot: Snapshot(b"inner".into()), error: None }
}

/// A whole stack, innermost first, with state for the first guest. A method goes by its last word.
pub fn capture(stack: &str) -> Capture {
    let method = |(name, line): (&&str, u16)| {
        let (class, name) = name.rsplit_once('.').unwrap();
        Method {
            class: class.into(),
            name: name.into(),
            superclass: (class == "Proxy").then(|| "java.lang.reflect.Proxy".into()),
            hidden: name == "lambda",
            lines: [(0, line)].into(),
            ..Method::default()
        }
    };
    let table = Table(METHODS.iter().zip(1..).map(method).collect());
    let id = |name| table.0.iter().position(|method| &*method.name == name).unwrap() as u32;
    let frames =
        stack.split_whitespace().map(|name| HostFrame::new(MethodId(id(name)), 0)).collect();
    Capture {
        states: vec![state(Purpose::Frames)],
        ..Capture::of_frames(Arc::new(table), frames, true)
    }
}

/// Each as `NAME@FILE:LINE`, less what is unknown, with `?` if it is unresolved.
pub fn text(frames: &[Frame]) -> String {
    let text = |Frame { function, line, unresolved }: &Frame| {
        let mut text = function.name.rsplit('.').next().unwrap().to_owned();
        text.extend(function.file.as_ref().map(|file| format!("@{file}")));
        text.extend(line.map(|line| format!(":{line}")));
        text + if *unresolved { "?" } else { "" }
    };
    frames.iter().map(text).collect::<Vec<_>>().join(" ")
}
