//! FreeMarker's frames, as its own FTL stack trace has them.

#[cfg(test)]
mod properties;
mod variables;

use stackglot_sdk::{
    Frame, Function, GuestException, Method, Plugin, Role, Stack, Value, Variable,
};

// What a frame that needs more is doing.
const RENDERING: u32 = 0;
const VISITING: u32 = 1;

/// By how many instructions a sample's frames may be ahead of its state, or behind it.
const MAX_OUT_OF_STEP: usize = 2;

/// The instructions that the FTL stack trace shows wherever they are.
const SHOWN: [&str; 11] = [
    "BodyInstruction",
    "DollarVariable",
    "FallbackInstruction",
    "Include",
    "Interpolation",
    "LibraryLoad",
    "NumericalOutput",
    "RecurseNode",
    "TransformBlock",
    "UnifiedCall",
    "VisitNode",
];

#[derive(Default)]
struct FreeMarker;

/// An instruction to show, and the JVM's frame that is carrying it out.
struct Shown<'s, 'v> {
    frame: Frame<'s>,
    instruction: Value<'v>,
    has_line: bool,
}

impl Plugin for FreeMarker {
    fn classify(&mut self, method: &Method) -> Role {
        let has_one_parameter = method.descriptor().trim_start_matches(['(', '['])
            == "Lfreemarker/core/TemplateElement;)V";
        match (method.class(), method.name()) {
            ("freemarker.core.Environment", "process") => Role::NeedsMoreTagged(RENDERING),
            ("freemarker.core.Environment", "visit") if has_one_parameter => {
                Role::NeedsMoreTagged(VISITING)
            }
            // The application calls these itself, to load a template or to render one.
            ("freemarker.template.Template" | "freemarker.template.Configuration", _) => Role::Keep,
            (class, _) if class.starts_with("freemarker.log.") => Role::Keep,
            _ => Role::Hide,
        }
    }

    fn transform(&mut self, stack: &Stack, state: Value) {
        for (rendering, visits, shown) in renderings(stack, state) {
            let Some(shown) = shown else {
                // One mark stands for all that is unknown.
                visits.iter().for_each(Frame::hide);
                continue;
            };
            visits.iter().chain([&rendering]).for_each(Frame::hide);
            for Shown { frame, instruction, has_line } in shown {
                let template = instruction.get("template").text().unwrap_or("nameless template");
                let name = instruction.get("macro").get("name").text().unwrap_or(template);
                frame.show(
                    Function::named(name).file(template),
                    instruction.get("line").line().filter(|_| has_line),
                );
            }
        }
    }

    fn variables(&mut self, stack: &Stack, state: Value) -> Vec<Variable> {
        let all = renderings(stack, state).into_iter();
        all.flat_map(|(rendering, _, shown)| {
            variables::of(stack, state, rendering, &shown.unwrap_or_default())
        })
        .collect()
    }

    /// Its own message ends with the FTL stack trace, and takes a lock to make.
    fn name_exception(&mut self, state: Value) -> Option<GuestException> {
        let whole = ["rendered", "given"].into_iter().find_map(|it| state.get(it).text());
        let message = whole.map(str::to_owned).or_else(|| outline(state.get("builder")));
        Some(GuestException::new(state.get("class").text()?).message(message.as_deref()))
    }
}

stackglot_sdk::plugin!(FreeMarker);

/// A message that nothing has asked for, with `…` for each piece that is not yet text.
fn outline(builder: Value) -> Option<String> {
    let pieces = builder.get("pieces").items().map(|it| it.text().unwrap_or("…"));
    let text: String = builder.get("whole").text().into_iter().chain(pieces).collect();
    let end = if builder.get("blamed").text().is_some() { " …" } else { "" };
    (!text.is_empty()).then(|| format!("{}{end}", text.trim_end()))
}

type Rendering<'s, 'v> = (Frame<'s>, Vec<Frame<'s>>, Option<Vec<Shown<'s, 'v>>>);

/// Each frame of `process`, with the frames above it that visit instructions, and what to show of those.
fn renderings<'s, 'v>(stack: &'s Stack, state: Value<'v>) -> Vec<Rendering<'s, 'v>> {
    let mut visits = stack.needs_more().filter(|it| it.tag() == Some(VISITING)).peekable();
    let of = |(frame, rendering): (Frame<'s>, Value<'v>)| {
        let own: Vec<_> =
            std::iter::from_fn(|| visits.next_if(|it| it.index() < frame.index())).collect();
        let instructions = rendering.get("instructions");
        let shown = match rendering.is_null() {
            true => Some(Vec::new()),
            false if instructions.is_missing() || instructions.is_cut() => None,
            false => pair(&own, instructions.items().collect(), state.is_sample()),
        };
        (frame, own, shown)
    };
    stack.attached(state, "renderings").map(of).collect()
}

/// Both are innermost first. Each visit has pushed one instruction, and each call has pushed its macro besides.
fn pair<'s, 'v>(
    visits: &[Frame<'s>],
    mut instructions: Vec<Value<'v>>,
    is_sample: bool,
) -> Option<Vec<Shown<'s, 'v>>> {
    let kind = |instruction: &Value<'v>| {
        instruction.get("class").text().and_then(|it| it.strip_prefix("freemarker.core."))
    };
    let visited = |all: &[Value<'v>]| all.iter().filter(|it| kind(it) != Some("Macro")).count();
    // The stack grows before its new top is stored.
    let is_pushing = visits
        .first()
        .is_some_and(|top| top.callee().is_some_and(|it| it.method().name() == "pushElement"));
    if instructions.first().is_some_and(|top| {
        kind(top).is_none() || is_pushing && visited(&instructions) == visits.len()
    }) {
        instructions.remove(0);
    }
    // The JIT moves stores past the bounds of the methods that it has inlined.
    let slack = if is_sample { MAX_OUT_OF_STEP } else { 0 };
    while (1..=slack).contains(&visited(&instructions).saturating_sub(visits.len())) {
        instructions.remove(0);
    }
    // Otherwise only the innermost visit can be between two instructions.
    let idle = visits.len().checked_sub(visited(&instructions)).filter(|it| *it <= slack.max(1))?;
    let (mut frames, mut shown) = (visits[idle..].iter().peekable(), Vec::new());
    for (place, instruction) in instructions.iter().enumerate() {
        let is_macro = kind(instruction) == Some("Macro");
        let frame = if is_macro { frames.peek().copied().or(visits.last()) } else { frames.next() };
        let has_line = place == 0 || kind(instruction).is_some_and(|it| SHOWN.contains(&it));
        // The trace lacks the caller of a function, unless that is shown anyway.
        if has_line || kind(&instructions[place - 1]) == Some("Macro") && !is_macro {
            shown.push(Shown { frame: *frame?, instruction: *instruction, has_line });
        }
    }
    Some(shown)
}
