//! Each exception that ends a thread or is reported is one error, and no other is.

use crate::*;

fn fates(records: &[Value]) -> Vec<String> {
    let fate = |record: &Value| {
        let exception = &record["exception"];
        let name = exception["message"].as_str().or(exception["class"].as_str()).unwrap();
        format!("{}: {name}", exception["fate"].as_str().unwrap())
    };
    records.iter().map(fate).collect()
}

#[test]
fn in_java_with_the_jvms_own_frames() {
    // With locals, the stack is captured when the exception is made.
    for (jdk, keys) in [(17, ""), (21, ""), (25, ""), (21, "locals = true")] {
        let scene = Scene::with_policy(&error_policy(keys));
        let run =
            java(&scene, jdk, &program("errors"), &["-Xmx32m", "-Xcheck:jni", "Reports"]).code(1);
        let records = scene.records();
        let reported = [
            "printed",
            "For input string: \"deep\"",
            "trimmed, then logged",
            "outer",
            "logged",
            "in a future",
            "traceless",
            "java.lang.StackOverflowError",
            "Java heap space",
        ];
        let uncaught = ["ends a thread", "ends a thread quietly", "ends the program"];
        let expected = reported
            .map(|it| format!("reported: {it}"))
            .into_iter()
            .chain(uncaught.map(|it| format!("uncaught: {it}")));
        assert_eq!(fates(&records), Vec::from_iter(expected), "{jdk} {keys}");

        for (record, line) in records.iter().zip(run.stdout.lines()) {
            let place = |it: &Value| {
                format!("{}:{}", it["function"].as_str().unwrap(), it["line"].as_u64().unwrap_or(0))
            };
            let places = Vec::from_iter(all_frames(record).iter().map(place)).join(" ");
            assert_eq!(
                (&*places, &record["truncated"]),
                (line.split_once('=').unwrap().1, &json!(false))
            );
        }
        assert_eq!(run.stdout.lines().count(), 2);
        assert!(records.iter().all(|record| place(record).starts_with("Reports.")), "{records:?}");
        assert_eq!(
            (&records[7]["truncated"], &records[9]["thread"]["name"]),
            (&json!(true), &json!("worker"))
        );
        let message = &records[0]["frames"][0]["locals"]["message"]["value"];
        assert_eq!(message.as_str(), (!keys.is_empty()).then_some("\"printed\""));
    }
}

#[test]
fn a_throwable_that_a_library_makes_to_hold_a_stack_is_no_exception() {
    let scene = Scene::with_policy(&capture_policy("within = 'Holder.main'"));
    let main = "new Thread().getStackTrace(); Thread.currentThread().getStackTrace(); throw new Error(\"thrown\");";
    scene.write(
        "Holder.java",
        format!("class Holder {{ public static void main(String[] a) {{ {main} }} }}"),
    );
    java(&scene, 17, ".", &["Holder.java"]).code(1);
    assert_eq!(messages(&scene.records()), ["thrown"]);
}

#[test]
fn in_ruby() {
    for (version, main) in [
        ("jruby-9.3", "org.jruby.Main"),
        ("jruby-9.4", "org.jruby.Main"),
        ("jruby-10.1", "org.jruby.main.Main"),
    ] {
        let by_thread = "[[policy]]\nname = 'mail'\non = 'error'\nthread = 'mailer'\nto = 'mail'\n[sink.mail]\npath = 'mail.jsonl'";
        let scene = Scene::with_policy(&error_policy(by_thread));
        let arguments = ["-Djruby.compile.mode=OFF", main, "--disable-gems", &file("reports.rb")];
        java(&scene, 21, &runtime(version), &arguments).code(1);
        let records = scene.records();
        let expected = [
            "reported: logged",
            "reported: printed",
            "reported: given",
            "uncaught: ends a thread",
            "uncaught: ends the program",
        ];
        assert_eq!(fates(&records), expected, "{version}");
        assert_eq!(
            Vec::from_iter(records.iter().map(place)),
            ["refuse:3", "refuse:3", "away:7", "refuse:3", "refuse:3"]
        );
        assert_eq!(
            frames(&records[2]),
            ["ruby away far.rb:7", "ruby near far.rb:9", "ruby <unknown> far.rb:11"]
        );
        assert_eq!(fates(&scene.records_in("mail.jsonl")), ["uncaught: ends a thread"]);
    }
}

#[test]
fn after_a_burst_of_caught_exceptions_from_the_same_place() {
    let scene = Scene::with_policy(&error_policy(""));
    scene.write("rows.rb", "def parse = Integer('z')\n200.times { parse rescue nil }\nparse\n");
    java(&scene, 21, &runtime("jruby-9.4"), &["org.jruby.Main", "--disable-gems", "rows.rb"])
        .code(1);
    assert_eq!(Vec::from_iter(scene.records().iter().map(place)), ["parse:1"]);
}

#[test]
fn from_a_ruby_extension() {
    for (version, main) in [("jruby-9.4", "org.jruby.Main"), ("jruby-10.1", "org.jruby.main.Main")]
    {
        let raised = "[[policy]]\nname = 'raised'\non = \"exception\"\nclass = 'OpenSSL::*'\nto = 'raised'\n\
            [sink.raised]\npath = 'raised.jsonl'\n\
            [[policy]]\nname = 'wrapped'\non = \"exception\"\nclass = 'KeyError'\nto = 'wrapped'\n\
            [sink.wrapped]\npath = 'wrapped.jsonl'";
        let scene = Scene::with_policy(&error_policy(raised));
        java(&scene, 21, &runtime(version), &[main, "--dev", &file("extension.rb")]).code(1);
        let names = ["rescued", "again", "fiber", "collected", "twice", "fatal"];
        let names_in = |records: &[Value]| {
            let name =
                |text: &str| names.into_iter().find(|name| text.to_lowercase().contains(name));
            Vec::from_iter(messages(records).into_iter().map(name))
        };
        let (raised, errors) = (scene.records_in("raised.jsonl"), scene.records());
        assert_eq!(names_in(&raised), names.map(Some), "{version}");
        assert_eq!(names_in(&errors), names.map(Some)[2..], "{version}");
        assert_eq!(errors[3]["exception"]["fate"], "uncaught");
        let cause = &scene.records_in("wrapped.jsonl")[0]["exception"]["cause"];
        assert!(cause["message"].as_str().unwrap().to_lowercase().contains("rescued"), "{cause}");
        for record in errors.iter().chain(&raised) {
            assert!(frames(record).iter().any(|it| it.ends_with("extension.rb:5")), "{record}");
        }
    }
}

#[test]
fn an_exit_is_no_error() {
    let scene = Scene::with_policy(&error_policy(""));
    java(&scene, 21, &runtime("jruby-9.4"), &["org.jruby.Main", "--disable-gems", "-e", "exit 3"])
        .code(3);
    let python = |source| {
        java(&scene, 21, &runtime("jython-2.7.4"), &["org.python.util.jython", "-c", source])
    };
    python("import sys; sys.exit(3)").code(3);
    python("{}['key']");
    assert_eq!(fates(&scene.records()), ["uncaught: 'key'"]);
}

fn fates_of(runtime_name: &str, arguments: &[&str]) -> Vec<String> {
    let scene = Scene::with_policy(&error_policy(""));
    java(&scene, 21, &runtime(runtime_name), arguments);
    fates(&scene.records())
}

#[test]
fn in_python() {
    let source = "
import logging, threading, traceback
def fail(message): raise ValueError(message)
for message, report in [('quiet', int), ('printed', traceback.print_exc), ('logged', lambda: logging.exception(''))]:
    try: fail(message)
    except ValueError: report()
thread = threading.Thread(target=fail, args=['ends a thread'])
thread.start()
thread.join()";
    let found = fates_of("jython-2.7.4", &["org.python.util.jython", "-c", source]);
    assert_eq!(found, ["reported: printed", "reported: logged", "uncaught: ends a thread"]);
}

#[test]
fn in_javascript() {
    let source = "new Error('never thrown').stack; try { throw new Error('quiet') } catch (e) {}
        try { absent } catch (e) { e.stack } throw new Error('ends it')";
    let found = fates_of("rhino-1.7", &["org.mozilla.javascript.tools.shell.Main", "-e", source]);
    assert_eq!(found, ["reported: \"absent\" is not defined.", "uncaught: ends it"]);
}

#[test]
fn in_groovy() {
    let source = "try { throw new IOException('printed') } catch (e) { e.printStackTrace() }; throw new IOException('ends it')";
    let found = fates_of("groovy-4", &["groovy.ui.GroovyMain", "-e", source]);
    assert_eq!(found, ["reported: printed", "uncaught: ends it"]);
}

#[test]
fn an_overflow_that_a_launcher_catches_is_an_error() {
    let found =
        fates_of("jruby-9.4", &["org.jruby.Main", "--disable-gems", "-e", "def f = f + 1; f"]);
    assert_eq!(found, ["uncaught: java.lang.StackOverflowError"]);
}

#[test]
fn a_jvm_that_ends_with_a_full_heap_has_its_summary() {
    let scene = Scene::new();
    let main = "try { Integer.parseInt(null); } catch (Exception e) { e.printStackTrace(); } while (true) all = new Object[] {all};";
    scene.write(
        "Full.java",
        format!(
            "class Full {{ static Object[] all; public static void main(String[] a) {{ {main} }} }}"
        ),
    );
    let mut command = scene.stackglot();
    let run = command
        .args(["run", "--"])
        .arg(Jdk::get(21).java())
        .args(["-Xmx32m", "Full.java"])
        .finish();
    assert!(run.stderr.contains("stackglot: Errors: "), "{}", run.stderr);
}

#[test]
fn in_clojure_with_its_data_and_variables() {
    let scene = Scene::with_policy(&error_policy("locals = true"));
    let arguments = [
        "-Dclojure.compiler.disable-locals-clearing=true",
        "-Dclojure.main.report=stderr",
        "clojure.main",
        &file("reports.clj"),
        "fail",
    ];
    java(&scene, 21, &runtime("clojure-1.12"), &arguments).code(1);
    let records = scene.records();
    assert_eq!(fates(&records), ["reported: logged", "uncaught: ends the program"]);
    assert_eq!(Vec::from_iter(records.iter().map(place)), ["shop/refuse:6"; 2]);
    let data =
        json!({":order": "8", ":attempt": "2", ":tags": "[:a, \"b\"]", ":api-key": "<redacted>"});
    assert_eq!(records[1]["exception"]["data"], data);
    let frame = all_frames(&records[1]).iter().find(|frame| frame["app"] == true).unwrap();
    let locals = json!({"message": {"value": "\"ends the program\""}, "order": {"value": "8"}, "attempt": {"value": "2"}});
    assert_eq!(frame["locals"], locals);
}

#[test]
fn the_default_summary_has_errors_first() {
    let scene = Scene::new();
    let mut command = scene.stackglot();
    command.args(["run", "--"]).arg(Jdk::get(21).java()).args([
        "-cp",
        &program("errors"),
        "Bursts",
    ]);
    let mut jvm = command.start();
    ["1 5000", "0 5"].iter().for_each(|burst| assert_eq!(jvm.ask(burst), "done"));
    let stderr = jvm.finish().success().stderr;
    let lines: Vec<_> = stderr
        .lines()
        .skip(1)
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "))
        .collect();
    assert!(
        lines[0].starts_with("stackglot: Errors: 5,")
            && lines[2] == "from Bursts.fail (Bursts.java:13)",
        "{stderr}"
    );
    let noisy =
        lines.iter().position(|line| line.contains(" 5,000 java.lang.NumberFormatException"));
    assert_eq!(lines[noisy.unwrap() + 1], "from Bursts.fail (Bursts.java:14)");
}
