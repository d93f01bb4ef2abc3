//! The examples that use the API.

use crate::ruby::{V9_4, jruby, served};
use crate::{IDLE, class_path};
use stackglot_tests::{Jdk, Launch, Scene, repository};
use std::fs;

#[test]
fn a_ruby_warning_finds_its_line() {
    let scene = Scene::with_policy(IDLE);
    scene.write(
        "prices.rb",
        fs::read(repository().join("examples/ruby-warning/prices.rb")).unwrap(),
    );
    let mut command = jruby(&scene, V9_4, true);
    let run =
        command.args(["-w", "--disable-gems"]).args(served()).arg("prices.rb").finish().success();
    assert_eq!(run.stdout, "30004\n");
    let warning = |line| format!("prices.rb:{line}: warning: cost is deprecated; use price\n");
    assert_eq!(run.stderr, warning(19) + &warning(20));
}

#[test]
fn a_request_spans_two_jvms() {
    let example = repository().join("examples/two-jvms");
    let scene = Scene::with_policy(&fs::read_to_string(example.join("errors.toml")).unwrap());
    let classes = class_path(&example);
    let mut stock = scene.run(Jdk::get(25).java()).args(["-cp", &classes, "Stock"]).start();
    let port = stock.wait_for_stdout("port ").replace("port ", "");

    let mut shop = scene.plain(Jdk::get(17).java());
    let answer = shop.args(["-cp", &classes, "Shop", &port]).finish().success();
    assert_eq!(answer.stdout, "Stock answered 404\n");

    let report = stock.finish().success().stderr;
    let mut rest = report.as_str();
    for text in [
        "cake is sold out",
        "Stock.reserve",
        "GET /{item}",
        "Stock.handle",
        "Shop.reserve (Shop.java:21) [async]",
        "POST /checkout [async]",
        "Shop.main (Shop.java:14) [async]",
    ] {
        rest =
            rest.split_once(text).unwrap_or_else(|| panic!("no {text:?} in order in:\n{report}")).1;
    }
}
