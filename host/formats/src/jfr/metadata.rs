//! The types that a JFR file describes itself with. The JDK's own have its names and field order.

use super::bytes::Bytes;

/// A type's id. The first two belong to the metadata and to the constant pools.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Type {
    Boolean = 2,
    Short,
    Int,
    Long,
    Float,
    Text,
    Label,
    Category,
    Content,
    Timestamp,
    Timespan,
    DataAmount,
    Symbol,
    Package,
    ClassLoader,
    Class,
    Method,
    FrameKind,
    StackFrame,
    StackTrace,
    ThreadState,
    ThreadGroup,
    Thread,
    ExecutionSample,
    WallClockSample,
    AllocationSample,
    MonitorEnter,
    ThreadPark,
    ExceptionThrow,
    Mark,
    JniError,
    ThreadDump,
    ErrorReport,
    LiveObject,
    Rest,
}

use Type::*;

enum Sort {
    Value,
    /// It stands for its one field.
    Simple,
    Annotation,
    /// An annotation that gives a number its unit.
    Unit,
    /// With its label and its categories.
    Event(&'static str, &'static [&'static str]),
}

/// Its name, its label, its type, and the annotation that gives its unit.
struct Field(&'static str, &'static str, Type, Option<(Type, &'static str)>);

const fn field(name: &'static str, label: &'static str, of: Type) -> Field {
    Field(name, label, of, None)
}

const VALUE: Field = field("value", "", Text);
const NAME: Field = field("name", "Name", Symbol);
const MODIFIERS: Field = field("modifiers", "Access Modifiers", Int);
const HIDDEN: Field = field("hidden", "Hidden", Boolean);
const START: Field = Field("startTime", "Start Time", Long, Some((Timestamp, "TICKS")));
const DURATION: Field = Field("duration", "Duration", Long, Some((Timespan, "TICKS")));
const THREAD: Field = field("eventThread", "Event Thread", Thread);
const SAMPLED: Field = field("sampledThread", "Thread", Thread);
const STACK: Field = field("stackTrace", "Stack Trace", StackTrace);
const STATE: Field = field("state", "Thread State", ThreadState);
const MESSAGE: Field = field("message", "Message", Text);
const ADDRESS: Field = field("address", "Address", Long);
const WEIGHT: Field = field("weight", "Events", Long);
const PROFILING: &[&str] = &["Java Virtual Machine", "Profiling"];
const APPLICATION: &[&str] = &["Java Application"];

#[rustfmt::skip]
const TYPES: &[(Type, &str, Sort, &[Field])] = &[
    (Boolean, "boolean", Sort::Value, &[]),
    // No field has these two, but Grafana's parser wants them.
    (Short, "short", Sort::Value, &[]),
    (Float, "float", Sort::Value, &[]),
    (Int, "int", Sort::Value, &[]),
    (Long, "long", Sort::Value, &[]),
    (Text, "java.lang.String", Sort::Value, &[]),
    (Label, "jdk.jfr.Label", Sort::Annotation, &[VALUE]),
    (Category, "jdk.jfr.Category", Sort::Annotation, &[VALUE]),
    (Content, "jdk.jfr.ContentType", Sort::Annotation, &[]),
    (Timestamp, "jdk.jfr.Timestamp", Sort::Unit, &[VALUE]),
    (Timespan, "jdk.jfr.Timespan", Sort::Unit, &[VALUE]),
    (DataAmount, "jdk.jfr.DataAmount", Sort::Unit, &[VALUE]),
    (Symbol, "jdk.types.Symbol", Sort::Simple, &[field("string", "String", Text)]),
    (Package, "jdk.types.Package", Sort::Value, &[NAME]),
    (ClassLoader, "jdk.types.ClassLoader", Sort::Value, &[field("type", "Type", Class), NAME]),
    (Class, "java.lang.Class", Sort::Value, &[
        field("classLoader", "Class Loader", ClassLoader), NAME, field("package", "Package", Package),
        MODIFIERS, HIDDEN,
    ]),
    (Method, "jdk.types.Method", Sort::Value, &[
        field("type", "Type", Class), NAME, field("descriptor", "Descriptor", Symbol), MODIFIERS, HIDDEN,
    ]),
    (FrameKind, "jdk.types.FrameType", Sort::Simple, &[field("description", "Description", Text)]),
    (StackFrame, "jdk.types.StackFrame", Sort::Value, &[
        field("method", "Java Method", Method), field("lineNumber", "Line Number", Int),
        field("bytecodeIndex", "Bytecode Index", Int), field("type", "Frame Type", FrameKind),
    ]),
    (StackTrace, "jdk.types.StackTrace", Sort::Value, &[
        field("truncated", "Truncated", Boolean), field("frames", "Stack Frames", StackFrame),
    ]),
    (ThreadState, "jdk.types.ThreadState", Sort::Simple, &[field("name", "Name", Text)]),
    (ThreadGroup, "jdk.types.ThreadGroup", Sort::Value, &[
        field("parent", "Parent", ThreadGroup), field("name", "Name", Text),
    ]),
    (Thread, "java.lang.Thread", Sort::Value, &[
        field("osName", "OS Thread Name", Text), field("osThreadId", "OS Thread Id", Long),
        field("javaName", "Java Thread Name", Text), field("javaThreadId", "Java Thread Id", Long),
        field("group", "Java Thread Group", ThreadGroup), field("virtual", "Virtual Thread", Boolean),
    ]),
    (ExecutionSample, "jdk.ExecutionSample", Sort::Event("Method Profiling Sample", PROFILING), &[
        START, SAMPLED, STACK, STATE,
    ]),
    // The JDK has none, and this is the one that tools know from async-profiler.
    (WallClockSample, "profiler.WallClockSample", Sort::Event("Wall Clock Sample", PROFILING), &[
        START, SAMPLED, STACK, STATE, field("samples", "Samples", Int),
    ]),
    (AllocationSample, "jdk.ObjectAllocationSample", Sort::Event("Object Allocation Sample", APPLICATION), &[
        START, THREAD, STACK, field("objectClass", "Object Class", Class),
        Field("weight", "Sample Weight", Long, Some((DataAmount, "BYTES"))),
    ]),
    (MonitorEnter, "jdk.JavaMonitorEnter", Sort::Event("Java Monitor Blocked", APPLICATION), &[
        START, DURATION, THREAD, STACK, field("monitorClass", "Monitor Class", Class),
        field("previousOwner", "Previous Monitor Owner", Thread), ADDRESS,
    ]),
    (ThreadPark, "jdk.ThreadPark", Sort::Event("Java Thread Park", APPLICATION), &[
        START, DURATION, THREAD, STACK, field("parkedClass", "Class Parked On", Class),
        Field("timeout", "Park Timeout", Long, Some((Timespan, "NANOSECONDS"))),
        Field("until", "Park Until", Long, Some((Timestamp, "MILLISECONDS_SINCE_EPOCH"))), ADDRESS,
    ]),
    (ExceptionThrow, "jdk.JavaExceptionThrow", Sort::Event("Java Exception", APPLICATION), &[
        START, DURATION, THREAD, STACK, MESSAGE, field("thrownClass", "Class", Class), WEIGHT,
    ]),
    (Mark, "stackglot.Mark", Sort::Event("Mark", &["Stackglot"]), &[
        START, THREAD, STACK, field("tag", "Tag", Text), WEIGHT,
    ]),
    (JniError, "stackglot.JniError", Sort::Event("JNI Error", &["Stackglot"]), &[
        START, THREAD, STACK, MESSAGE, WEIGHT,
    ]),
    (ThreadDump, "stackglot.DumpedThread", Sort::Event("Dumped Thread", &["Stackglot"]), &[
        START, THREAD, STACK, STATE,
    ]),
    (ErrorReport, "stackglot.Error", Sort::Event("Error", &["Stackglot"]), &[
        START, DURATION, THREAD, STACK, MESSAGE, field("thrownClass", "Class", Class), WEIGHT,
    ]),
    // This too is async-profiler's.
    (LiveObject, "profiler.LiveObject", Sort::Event("Live Object", APPLICATION), &[
        START, THREAD, STACK, field("objectClass", "Object Class", Class),
        Field("allocationSize", "Allocation Size", Long, Some((DataAmount, "BYTES"))),
        Field("allocationTime", "Allocation Time", Long, Some((Timestamp, "TICKS"))),
    ]),
    (Rest, "stackglot.Rest", Sort::Event("Events Not Repeated", &["Stackglot"]), &[
        START, THREAD, STACK, field("trigger", "Trigger", Text), WEIGHT,
    ]),
];

/// The metadata event.
pub(super) fn event(time: u64) -> Vec<u8> {
    let classes =
        Element { children: TYPES.iter().map(class).collect(), ..Element::new("metadata") };
    let region = Element::new("region").with("locale", "en_US").with("gmtOffset", 0);
    let (mut strings, mut tree) = (Vec::new(), Bytes::default());
    Element::new("root").child(classes).child(region).encode(&mut strings, &mut tree);

    let mut event = Bytes::of(&[0, time, 0, 1, strings.len() as u64]);
    for string in &strings {
        event.string(Some(string));
    }
    event.0.extend(tree.0);
    event.sized()
}

fn class((id, name, sort, fields): &(Type, &str, Sort, &[Field])) -> Element {
    let class = Element::new("class").with("id", *id as u64).with("name", name);
    let as_annotation = |class: Element| class.with("superType", "java.lang.annotation.Annotation");
    let class = match sort {
        Sort::Value => class,
        Sort::Simple => class.with("simpleType", true),
        Sort::Annotation => as_annotation(class),
        Sort::Unit => as_annotation(class).child(annotation(Content)),
        Sort::Event(label, categories) => {
            let add = |all: Element, (index, name)| all.with(&format!("value-{index}"), name);
            (class.with("superType", "jdk.jfr.Event"))
                .child(annotation(Label).with("value", label))
                .child(categories.iter().enumerate().fold(annotation(Category), add))
        }
    };
    fields.iter().fold(class, |class, field| class.child(describe(*id, field)))
}

fn describe(owner: Type, &Field(name, label, of, unit): &Field) -> Element {
    let mut field = Element::new("field").with("name", name).with("class", of as u64);
    if of == StackFrame || owner == Category {
        field = field.with("dimension", 1);
    } else if of >= Symbol {
        field = field.with("constantPool", true);
    }
    let annotations = Some((Label, label)).filter(|_| !label.is_empty()).into_iter().chain(unit);
    field.children.extend(annotations.map(|(of, value)| annotation(of).with("value", value)));
    field
}

fn annotation(of: Type) -> Element {
    Element::new("annotation").with("class", of as u64)
}

struct Element {
    name: &'static str,
    attributes: Vec<[String; 2]>,
    children: Vec<Element>,
}

impl Element {
    fn new(name: &'static str) -> Self {
        Self { name, attributes: Vec::new(), children: Vec::new() }
    }

    fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.attributes.push([name.to_owned(), value.to_string()]);
        self
    }

    fn child(mut self, child: Self) -> Self {
        self.children.push(child);
        self
    }

    fn encode(&self, strings: &mut Vec<String>, out: &mut Bytes) {
        let mut place = |text: &str| {
            let known = strings.iter().position(|known| known == text);
            known.unwrap_or_else(|| {
                strings.push(text.to_owned());
                strings.len() - 1
            }) as u64
        };
        out.numbers(&[place(self.name), self.attributes.len() as u64]);
        for [name, value] in &self.attributes {
            out.numbers(&[place(name), place(value)]);
        }
        out.numbers(&[self.children.len() as u64]);
        self.children.iter().for_each(|child| child.encode(strings, out));
    }
}
