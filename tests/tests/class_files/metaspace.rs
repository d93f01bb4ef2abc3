//! Under the policy that is meant to stay on, a program needs hardly more Metaspace than with no agent.

use stackglot_tests::{Jdk, Launch, Scene, repository, runtime};
use std::process::Command;

/// In kilobytes, beside a share of what the program needs.
const ALLOWANCE: f64 = 1024.0;
const SHARE: f64 = 0.02;

/// Each class has a source that is not named like Groovy's, so that the plugin must read it.
const GROOVY: &str = r#"
def padding = (1..40).collect { "int other$it(int n) { n * $it }" }.join('\n')
def source = "@groovy.transform.CompileStatic class Rule implements Runnable { $padding\n" +
    'void run() { try { throw new IllegalStateException() } catch (e) {} } }'
def unit = new org.codehaus.groovy.control.CompilationUnit()
unit.addSource('rule', source)
unit.compile(org.codehaus.groovy.control.Phases.CLASS_GENERATION)
def rules = (1..300).collect { new GroovyClassLoader().defineClass('Rule', unit.classes[0].bytes) }
rules.each { it.getConstructor().newInstance().run(); sleep(5) }
"#;
const RUBY: &str = r#"
%w[json set date erb optparse].each { |name| require name }
[-> { JSON.parse('{') }, -> { Date.parse('x') }, -> { Integer('x') }, -> { [1, 'a'].sort },
 -> { {}.fetch(1) }, -> { File.read('absent') }, -> { ERB.new('<%= 1 / 0 %>').result }].each do |work|
  work.call
rescue StandardError
  sleep 0.1
end
"#;

/// In kilobytes, at exit, with the class space.
fn used(java: &mut Command, arguments: &[&str]) -> f64 {
    java.args([
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        "-Xms256m",
        "-XX:MetaspaceSize=256m",
    ]);
    java.args(["-XX:+UnlockDiagnosticVMOptions", "-XX:+PrintMetaspaceStatisticsAtExit"]);
    let run = java.args(arguments).finish().success();
    let both = run.stdout.lines().find(|line| line.contains("Both:") && line.contains("used"));
    let words: Vec<_> = both.expect(&run.stdout).split([' ', ',']).collect();
    let unit = words.iter().position(|word| ["KB", "MB"].contains(word)).unwrap();
    words[unit - 1].parse::<f64>().unwrap() * if words[unit] == "MB" { 1024.0 } else { 1.0 }
}

fn costs_next_to_nothing(language: &str, jdk: u32, arguments: &[&str]) {
    let policy = std::fs::read_to_string(repository().join("config/production.toml")).unwrap();
    let (scene, jdk) = (Scene::with_policy(&policy), Jdk::get(jdk));
    let alone = used(&mut scene.plain(jdk.java()), arguments);
    let watched = used(&mut scene.java_with_agent(&jdk, &[]), arguments);
    println!("{language} on {jdk}: {alone:.0} KB alone, {watched:.0} KB with the agent");
    assert!(
        watched <= alone * (1.0 + SHARE) + ALLOWANCE,
        "{alone} KB alone, {watched} KB with the agent"
    );

    let files = scene.path("stackglot").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let logs = files.filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
    let records: Vec<_> = logs.flat_map(|path| scene.records_in(path)).collect();
    let mut frames = records.iter().flat_map(|record| record["frames"].as_array().unwrap());
    assert!(frames.any(|frame| frame["lang"] == language), "no {language} frame was recorded");
}

#[test]
fn of_groovy() {
    costs_next_to_nothing(
        "groovy",
        17,
        &["-cp", &runtime("groovy-4"), "groovy.ui.GroovyMain", "-e", GROOVY],
    );
}

#[test]
fn of_ruby() {
    costs_next_to_nothing(
        "ruby",
        21,
        &["-cp", &runtime("jruby-9.4"), "org.jruby.Main", "-e", RUBY],
    );
}

#[test]
fn of_the_kotlin_compiler() {
    let libraries = runtime("kotlin-2.4");
    let class_path = format!("{}:{libraries}", runtime("kotlinc-2.4"));
    let source = repository().join("plugins/kotlin/tests/programs/Repeat.kt");
    let compiler = ["-cp", &class_path, "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler"];
    let flags = ["-no-stdlib", "-no-reflect", "-cp", &libraries, source.to_str().unwrap()];
    costs_next_to_nothing("kotlin", 25, &[&compiler[..], &flags].concat());
}
