//! Seeded random call paths through inline functions, lambdas, `finally` blocks and suspensions.
//! The generator knows each stack, and states it as the written programs do.

const SEED: u64 = 7;
const CASES: usize = 80;
const FILES: [&str; 2] = ["Left.kt", "Right.kt"];
/// In a stack, says that the frames which follow are suspended.
const RESUMED: &str = "|";

/// The function or lambda for which statements are being written.
#[derive(Clone)]
struct Context {
    function: String,
    is_lambda: bool,
    can_suspend: bool,
    can_return: bool,
    /// The path ends by calling the function's own `block`, and not in a probe.
    ends_in_block: bool,
}

/// Statements, and the frames from the end of their path out to their own context.
struct Path {
    code: String,
    stack: Vec<String>,
}

struct Generator {
    state: u64,
    names: usize,
    /// One to a case, since the compiler gets some nestings of them wrong.
    has_try: bool,
    files: [Vec<String>; 2],
}

impl Context {
    fn of(function: &str, can_suspend: bool, ends_in_block: bool) -> Self {
        let function = function.to_owned();
        Self { function, is_lambda: false, can_suspend, can_return: true, ends_in_block }
    }

    fn lambda(&self) -> Self {
        Self { is_lambda: true, ..self.clone() }
    }

    fn frame(&self, tag: &str) -> String {
        format!("{}{}@{tag}", self.function, if self.is_lambda { ".<lambda>" } else { "" })
    }
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.state >> 33) as usize % bound
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn take_try(&mut self) -> bool {
        !std::mem::replace(&mut self.has_try, true)
    }

    /// Puts a function anywhere in either file.
    fn declare(&mut self, head: &str, code: &str) {
        let file = self.below(FILES.len());
        let place = self.below(self.files[file].len() + 1);
        self.files[file].insert(place, format!("{head} {{\n{code}\n}}\n"));
    }

    /// A statement that is off the path.
    fn noise(&mut self, context: &Context) -> &'static str {
        match self.below(8) {
            0 | 1 if context.can_suspend => "yield()\n",
            2 => "measured { always }\n",
            3 if context.can_return => "measured { if (!always) return }\n",
            4 => "when (always.hashCode()) { 1 -> println(); 2, 3, 4 -> print(0) }\n",
            _ => "",
        }
    }

    fn path(&mut self, context: &Context, depth: usize) -> Path {
        let tag = self.name("t");
        let (call, rest, mut stack) = self.step(context, depth);
        stack.push(context.frame(&tag));
        let mut code = format!("{call} // @{tag}\n{rest}");
        code = match self.below(12) {
            0 => format!("for (turn in 0..1) if (turn == 1) {{\n{code}}}\n"),
            1 if self.take_try() => {
                format!("try {{ \"\".toInt() }} catch (e: Exception) {{\n{code}}}\n")
            }
            2 if self.take_try() => {
                format!("try {{\n{code}}} finally {{ measured {{ always }} }}\n")
            }
            3 if context.can_return && depth < 3 && self.take_try() => {
                format!("try {{ measured {{ if (always) return }} }} finally {{\n{code}}}\n")
            }
            _ => code,
        };
        Path { code: [self.noise(context), &code, self.noise(context), "Unit\n"].concat(), stack }
    }

    /// The first line of a call, its other lines, and the frames that it makes.
    fn step(&mut self, context: &Context, depth: usize) -> (String, String, Vec<String>) {
        let Some(depth) = depth.checked_sub(1) else {
            let call = if context.ends_in_block { "block()" } else { "probe()" };
            return (call.to_owned(), String::new(), Vec::new());
        };
        let name = self.name("f");
        let can_suspend = context.can_suspend;
        let inline = if can_suspend { "suspend inline fun" } else { "inline fun" };
        let with_lambda = |call: &str, lambda: Path, between: Vec<String>| {
            (format!("{call} {{"), lambda.code + "}\n", [lambda.stack, between].concat())
        };
        match self.below(if context.ends_in_block { 4 } else { 10 }) {
            0 => with_lambda("always.let", self.path(&context.lambda(), depth), Vec::new()),
            1 => {
                let lambda = self.path(&context.lambda(), depth);
                with_lambda(
                    "listOf(1).forEach",
                    lambda,
                    vec!["kotlin.collections.forEach".to_owned()],
                )
            }
            2 | 3 => {
                let inner = self.path(&Context::of(&name, can_suspend, true), depth / 2);
                self.declare(&format!("{inline} {name}(block: () -> Unit)"), &inner.code);
                with_lambda(&name, self.path(&context.lambda(), depth), inner.stack)
            }
            4 | 5 => {
                let inner = self.path(&Context::of(&name, can_suspend, false), depth);
                let parameters = ["", "", "limit: Int = always.hashCode()"][self.below(3)];
                self.declare(&format!("{inline} {name}({parameters})"), &inner.code);
                (format!("{name}()"), String::new(), inner.stack)
            }
            6 if context.can_return && self.take_try() => {
                let inner = self.path(&Context::of(&name, can_suspend, false), depth.min(2));
                let code = format!("try {{ block() }} finally {{\n{}}}", inner.code);
                self.declare(&format!("{inline} {name}(block: () -> Unit)"), &code);
                (format!("{name} {{ if (always) return }}"), String::new(), inner.stack)
            }
            7 => {
                let real = Context { can_suspend: false, can_return: false, ..context.lambda() };
                let lambda = self.path(&real, depth);
                with_lambda("running", lambda, vec!["running@".to_owned()])
            }
            _ => {
                let (call, stack) = self.function(&name, can_suspend, depth);
                (call, String::new(), stack)
            }
        }
    }

    /// Declares a function that is not inline, and gives a call of it with the frames that follow.
    fn function(&mut self, name: &str, can_suspend: bool, depth: usize) -> (String, Vec<String>) {
        let Path { code, mut stack } = self.path(&Context::of(name, can_suspend, false), depth);
        if can_suspend {
            self.declare(&format!("suspend fun {name}()"), &format!("yield()\n{code}"));
            stack.push(RESUMED.to_owned());
        } else {
            self.declare(&format!("fun {name}()"), &code);
        }
        (format!("{name}()"), stack)
    }

    fn case(&mut self, can_suspend: bool) -> String {
        self.has_try = false;
        let (name, depth) = (self.name("f"), 2 + self.below(4));
        let (call, stack) = self.function(&name, can_suspend, depth);
        let mut mark = "";
        let words = stack.iter().filter_map(|word| {
            if word == RESUMED {
                mark = "~";
            }
            (word != RESUMED).then(|| format!("{mark}{word}"))
        });
        let stated = words.collect::<Vec<_>>().join(" ");
        format!("{}(\"{stated}\") {{ {call} }}\n", if can_suspend { "blocking" } else { "expect" })
    }
}

/// The files that declare `generated()`.
pub fn sources() -> Vec<(String, String)> {
    let mut generator =
        Generator { state: SEED, names: 0, has_try: false, files: Default::default() };
    let cases: String = (0..CASES).map(|case| generator.case(case % 2 == 1)).collect();
    generator.declare("fun generated()", &cases);
    generator.declare("fun running(block: () -> Unit)", "block() // @running");
    generator.files[0].push("var always = true\n".to_owned());
    let head = "package shop\nimport kotlinx.coroutines.yield\nimport shop.tools.measured\n";
    let text = |functions: Vec<String>| head.to_owned() + &functions.concat();
    FILES.map(str::to_owned).into_iter().zip(generator.files.map(text)).collect()
}
