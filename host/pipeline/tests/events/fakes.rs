//! A JVM and plugins that are made up, around a real pipeline.

use parking_lot::Mutex;
use serde_json::Value as Json;
use stackglot_model::locals::Slots;
use stackglot_model::{
    Exception, Grants, HostFrame, Lock, Method, MethodId, Methods, Snapshot, Stack, Thread,
    Trigger, WalkEnd,
};
use stackglot_pipeline::{
    ClassMatch, Event, EventThread, KeptThrowable, Kind, Launch, NewTrace, PendingLocals, Pipeline,
    Published, Setup, Tally, Throwable,
};
use stackglot_plan::{Heap, Shape, Value};
use stackglot_policy::{Options, PolicyFile};
use stackglot_resolve::{
    Decider, Edit, Failed, GuestException, LocalsSettings, Manifest, NoVerdict, Plugin, Question,
    Role, Verdict,
};
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::Arc;
use tempfile::TempDir;

/// Every method there is. The last is the JDK's, and the others are of the class `App`.
const METHODS: [&str; 5] = ["main", "work", "retry", "runtime", "parse"];

pub struct Table(Vec<Method>);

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

/// A thread, which is also a walk of its own stack.
#[derive(Clone, Copy)]
pub struct FakeThread<'a> {
    pub name: &'a str,
    /// Methods' names, innermost first, each perhaps with `:LINE`.
    pub stack: &'a str,
    pub room: usize,
    pub scene: &'a Scene,
}

impl Stack for FakeThread<'_> {
    fn fill(&mut self, frames: &mut Vec<HostFrame>, wanted: usize) -> WalkEnd {
        for name in self.stack.split_whitespace().skip(frames.len()) {
            if frames.len() == wanted {
                return WalkEnd::Limit;
            }
            let (name, line) = name.split_once(':').unwrap_or((name, "0"));
            let id = METHODS.iter().position(|method| *method == name).unwrap();
            frames.push(HostFrame::new(MethodId(id as u32), line.parse().unwrap()));
            self.scene.walked.update(|count| count + 1);
        }
        WalkEnd::Bottom
    }

    fn methods(&self) -> &dyn Methods {
        &*self.scene.methods
    }

    fn share_methods(&self) -> Arc<dyn Methods> {
        self.scene.methods.clone()
    }
}

impl EventThread for FakeThread<'_> {
    type Stack = Self;
    type Heap = TextHeap;

    fn name(&self) -> String {
        self.name.to_owned()
    }

    fn identity(&self) -> Thread {
        Thread { id: 1, ..Thread::default() }
    }

    fn stack(&self) -> Option<Self> {
        Some(*self)
    }

    fn stack_room(&self) -> usize {
        self.room
    }

    fn heap(&self) -> Option<(TextHeap, &'static str)> {
        None
    }

    fn slots(&self, _: &[usize], _: &dyn Fn(&str) -> bool) -> Vec<Slots> {
        Vec::new()
    }

    fn locks(&self) -> Vec<(usize, Lock)> {
        Vec::new()
    }
}

/// Each object is a string, and each of its fields is that string again.
pub struct TextHeap;

#[rustfmt::skip]
impl Heap for TextHeap {
    type Object = &'static str;

    fn thread(&self) -> Option<Self::Object> { None }
    fn field(&self, object: &Self::Object, _: &str) -> Value<Self::Object> { Value::Object(object) }
    fn element(&self, _: &Self::Object, _: u32) -> Value<Self::Object> { Value::Missing }
    fn shape(&self, _: &Self::Object) -> Shape { Shape::Text }
    fn same(&self, a: &Self::Object, b: &Self::Object) -> bool { a == b }
    fn is_instance(&self, _: &Self::Object, _: &str) -> bool { false }
    fn line_at(&self, _: &Self::Object, _: u32) -> Option<u32> { None }
    fn identity(&self, _: &Self::Object) -> Option<u32> { None }
    fn class_id(&self, _: &Self::Object) -> Option<i64> { None }
    fn append_class_name(&self, _: &Self::Object, _: &mut Vec<u8>) {}
    fn append_bytes(&self, _: &Self::Object, _: Range<u32>, _: &mut Vec<u8>) {}
    fn append_text(&self, text: &Self::Object, _: u32, out: &mut Vec<u8>) -> bool {
        out.extend(text.bytes());
        false
    }
}

#[derive(Default)]
pub struct FakeThrowable {
    /// Also what it is on the heap.
    pub message: &'static str,
    /// How many frames its own trace was given.
    pub trace: Cell<Option<usize>>,
    pub locals: RefCell<Option<PendingLocals>>,
}

impl<'a> Throwable<FakeThread<'a>> for FakeThrowable {
    fn message(&self) -> Option<String> {
        Some(self.message.to_owned())
    }

    fn cause(&self, _: bool) -> Option<Box<Exception>> {
        None
    }

    fn heap(&self) -> Option<(TextHeap, &'static str)> {
        Some((TextHeap, self.message))
    }

    fn kind(&self, _: &TextHeap, _: &&'static str) -> Option<Arc<Kind>> {
        None
    }

    fn is_first_to_carry(&self, _: &TextHeap, _: &&'static str) -> bool {
        true
    }

    fn set_trace(&self, trace: NewTrace<'_, FakeThread<'a>>) -> bool {
        self.trace.set(Some(match trace {
            NewTrace::Empty => 0,
            NewTrace::Host(_, frames) | NewTrace::Whole(_, frames) => frames.len(),
            NewTrace::Shown(frames) => frames.len(),
        }));
        true
    }

    fn exact_depth(&self) -> Option<usize> {
        Some(1024)
    }

    fn keep_locals(&self, locals: PendingLocals) {
        self.locals.replace(Some(locals));
    }

    fn keep(&self) -> Option<Box<dyn KeptThrowable>> {
        None
    }

    fn has_backtrace(&self) -> bool {
        false
    }

    fn backtrace(&self, _: &FakeThread<'a>, _: usize) -> (Vec<HostFrame>, bool) {
        (Vec::new(), false)
    }

    fn may_be_omitted(&self, _: &FakeThread<'a>, _: HostFrame) -> bool {
        false
    }
}

type Answer = dyn FnMut(&Question<'_>) -> Result<Verdict, NoVerdict> + Send;

struct Script(Mutex<Box<Answer>>);

impl Decider for Script {
    fn decide(&self, question: &Question<'_>) -> Result<Verdict, NoVerdict> {
        self.0.lock()(question)
    }
}

struct FakePlugin(Manifest, Option<Arc<Script>>);

/// A decider named `script`, with these lines in its manifest's table.
pub fn decider(
    needs: &str,
    answer: impl FnMut(&Question<'_>) -> Result<Verdict, NoVerdict> + Send + 'static,
) -> Arc<dyn Plugin> {
    let manifest = Manifest::parse(&format!("name = 'script'\n[decider]\n{needs}"));
    Arc::new(FakePlugin(manifest.unwrap(), Some(Arc::new(Script(Mutex::new(Box::new(answer)))))))
}

/// It hides `App.runtime`, and names a `toy.Raise` by the text that it holds.
pub fn language() -> Arc<dyn Plugin> {
    let manifest = "name = 'toy'\nlanguage = 'toy'\nowns = { classes = ['toy.*'], methods = ['runtime'] }\n\
        [[exceptions]]\nclass = 'toy.Raise'\ncomplete = '<init>'\nkind = 'it'\nread.name.path = 'it'";
    Arc::new(FakePlugin(Manifest::parse(manifest).unwrap(), None))
}

impl Plugin for FakePlugin {
    fn manifest(&self) -> &Manifest {
        &self.0
    }

    fn grants(&self) -> Grants {
        Grants { heap: true, ..Grants::default() }
    }

    fn classify(&self, _: &Arc<dyn Methods>, _: MethodId) -> Result<Role, Failed> {
        Ok(Role::Hide)
    }

    fn transform(
        &self,
        _: &Arc<dyn Methods>,
        _: &[HostFrame],
        _: &Snapshot,
    ) -> Result<Vec<Edit>, Failed> {
        Err(Failed)
    }

    fn name_exception(&self, state: &Snapshot) -> Result<Option<GuestException>, Failed> {
        // After the record's header, the field's name and the text's header.
        let class = String::from_utf8(state.0[5 + 5 + 5..].into()).unwrap();
        Ok(Some(GuestException { class, ancestors: vec![], message: None, causes: vec![] }))
    }

    fn decider(&self, _: &serde_json::Map<String, Json>) -> Result<Arc<dyn Decider>, String> {
        Ok(self.1.clone().unwrap())
    }
}

/// A pipeline with one policy.
pub struct Scene {
    pipeline: Pipeline<()>,
    folder: TempDir,
    pub methods: Arc<Table>,
    /// How many frames have been walked.
    pub walked: Cell<usize>,
}

impl Scene {
    pub fn new(policy: &str, plugins: &[Arc<dyn Plugin>]) -> Self {
        let locals = LocalsSettings::default();
        let setup = Setup {
            output_dir: None,
            record_dir: None,
            locals,
            launch: || Some(Launch::default()),
            attach: |work| work(),
            garbage: || None,
            collect: || (),
        };
        let method = |name: &str| Method {
            class: if name == "parse" { "java.Jdk" } else { "App" }.into(),
            name: name.into(),
            lines: (1..5000).map(|line| (line, line)).collect(),
            ..Method::default()
        };
        let scene = Self {
            pipeline: Pipeline::start(&setup).unwrap(),
            folder: TempDir::new().unwrap(),
            methods: Arc::new(Table(METHODS.map(method).into())),
            walked: Cell::new(0),
        };
        scene.load(policy, plugins);
        scene
    }

    pub fn load(&self, policy: &str, plugins: &[Arc<dyn Plugin>]) {
        let out = self.folder.path().join("out.jsonl");
        let text = format!(
            "[sink.out]\nformat = 'jsonl'\npath = {out:?}\n[[policy]]\nname = 'it'\nto = ['out']\n{policy}"
        );
        let file =
            PolicyFile::parse(&self.folder.path().join("p.toml"), &text, &Options::default());
        let rules = file.unwrap_or_else(|error| panic!("{error}")).rules;
        self.pipeline.install(self.pipeline.prepare(rules, plugins.to_vec()).unwrap());
    }

    pub fn published(&self) -> Arc<Published<()>> {
        self.pipeline.current().clone().unwrap()
    }

    pub fn thread<'a>(&'a self, stack: &'a str) -> FakeThread<'a> {
        FakeThread { name: "main", stack, room: usize::MAX, scene: self }
    }

    pub fn class(&self, name: &str) -> Arc<ClassMatch> {
        let lineage = [name, "java.lang.Exception", "java.lang.Throwable"].map(Arc::from).into();
        let rules = &self.published().rules;
        Arc::new(
            ClassMatch::of_exception(rules, Trigger::Exception, lineage, false, |_, _| Some(())).0,
        )
    }

    pub fn offer(&self, class: &str, thread: FakeThread<'_>, throwable: &FakeThrowable) {
        let event = Event { throwable: Some(throwable), ..Event::new(thread, 0) };
        self.published().offer(&self.class(class), &event);
    }

    pub fn throw(&self, stack: &str) {
        self.offer("Boom", self.thread(stack), &FakeThrowable::default());
    }

    pub fn await_records(&self, count: u64) {
        while self.pipeline.policies()["it"].tally.written < count {
            std::thread::yield_now();
        }
    }

    /// The events that were matched, written and skipped, and the records. None may have been dropped.
    pub fn close(&self) -> ([u64; 3], Vec<Json>) {
        let Tally { matched, written, skipped, dropped } = self.pipeline.close()["it"].tally;
        assert_eq!(dropped, 0);
        let lines =
            std::fs::read_to_string(self.folder.path().join("out.jsonl")).unwrap_or_default();
        let records = lines.lines().map(|line| serde_json::from_str(line).unwrap());
        ([matched, written, skipped], records.collect())
    }
}
