//! Errors as an operator sees them: which exceptions are errors, whose they are, how many, and what they say.

mod application;
mod counts;
mod messages;
mod names;
mod reports;
mod values;

use stackglot_tests::*;

const QUICK: &str = "-XX:TieredStopAtLevel=1";

fn error_policy(keys: &str) -> String {
    capture_policy(keys).replace("on = 'exception'", "on = 'error'")
}

fn file(name: &str) -> String {
    programs().join("errors").join(name).display().to_string()
}

fn java(scene: &Scene, jdk: u32, class_path: &str, arguments: &[&str]) -> Finished {
    let mut java = scene.run(Jdk::get(jdk).java());
    java.env("LC_ALL", "C.UTF-8").args([QUICK, "-cp", class_path]).args(arguments).finish()
}

/// Gives the class path of the result.
fn compile(scene: &Scene, compiler: &str, arguments: &[&str], library: &str) -> String {
    let mut java = scene.plain(Jdk::get(17).java());
    java.args([QUICK, "-cp", compiler])
        .args(arguments)
        .args(["-nowarn", "-d", "."])
        .finish()
        .success();
    format!("{}:{library}", scene.root().display())
}

fn compile_kotlin(scene: &Scene, source: &str) -> String {
    let (main, library) = ("org.jetbrains.kotlin.cli.jvm.K2JVMCompiler", runtime("kotlin-2.0"));
    let arguments = [main, "-no-stdlib", "-no-reflect", "-cp", &library, &file(source)];
    compile(scene, &format!("{}:{library}", runtime("kotlinc-2.0")), &arguments, &library)
}

fn all_frames(record: &Value) -> &[Value] {
    record["frames"].as_array().unwrap()
}

/// The function and line of the application's nearest frame.
fn place(record: &Value) -> String {
    let frame =
        all_frames(record).iter().find(|frame| frame["app"] == true).unwrap_or(&Value::Null);
    format!("{}:{}", frame["function"].as_str().unwrap_or_default(), frame["line"])
}
