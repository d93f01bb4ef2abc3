//! The flame graph, in Chromium.

use crate::*;
use std::fs;

/// Takes the steps of `visitor.js` on the flame graph of `records`, and returns what each saw.
fn visit(records: &[Value], steps: &[(&str, &str)]) -> Vec<Value> {
    visit_report(&scene_of(records), &[CAPTURES], steps)
}

fn visit_report(scene: &Scene, arguments: &[&str], steps: &[(&str, &str)]) -> Vec<Value> {
    report(scene, &[arguments, &["-o", "out.html"]].concat()).success();
    let page = fs::read_to_string(scene.path("out.html")).unwrap();
    assert!(!page.contains("http:") && !page.contains("https:"), "it needs no network");
    let visitor = fs::read_to_string(programs().join("report/visitor.js")).unwrap();
    let steps = json!(steps).to_string().replace('<', r"\u003c");
    let page =
        scene.write("visited.html", format!("{page}<script>{visitor}visit({steps})</script>"));

    let mut chromium = scene.plain("chromium");
    // Its sandbox does not start for root, nor in most containers.
    chromium.args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"]);
    chromium.args(["--disable-background-networking", "--disable-component-update"]);
    chromium.args(["--window-size=4400,700", "--user-data-dir=profile", "--dump-dom"]).arg(page);
    let shown = chromium.finish().success().stdout;
    let (_, rest) = shown.split_once("<body>seen:").expect("the visit came to its end");
    let mut pieces = rest.split_once(':').unwrap().0.split('%');
    let mut bytes = pieces.next().unwrap().as_bytes().to_vec();
    for piece in pieces {
        bytes.push(u8::from_str_radix(&piece[..2], 16).unwrap());
        bytes.extend(piece[2..].bytes());
    }
    serde_json::from_slice(&bytes).unwrap()
}

#[test]
fn it_zooms_searches_reverses_and_keeps_names_as_text() {
    let (main, sort, awkward) = ("shop.Main.main", "java.util.ArrayList.sort", AWKWARD.1);
    let (charge, empty) = ("block in charge", "shop.cart/empty?");
    let whole =
        json!([["all"], [main, "[unknown]"], ["checkout", awkward, empty], [charge, sort, sort]]);
    let steps = [
        ("text", "#total", json!("1 s in 100 samples")),
        ("rows", "", whole.clone()),
        (
            "hover",
            awkward,
            json!(format!(
                "{awkward}\npython · app.python\n20.0%: 200 ms in 20 samples\n20.0% self: 200 ms in 20 samples"
            )),
        ),
        ("click", "checkout", Value::Null),
        ("rows", "", json!([["all"], [main], ["checkout"], [charge, sort]])),
        ("key", "Escape", Value::Null),
        ("rows", "", whole),
        ("search", "SORT", json!("38.0% matched")),
        ("search", "app.ruby", json!("65.0% matched")),
        ("search", "empty?", json!("13.0% matched")),
        ("search", "/^(block|shop.cart)/", json!("53.0% matched")),
        ("search", "/(/", json!("No match")),
        ("button", "Reverse", Value::Null),
        ("click", sort, Value::Null),
        ("rows", "", json!([["all"], [sort], ["checkout", empty], [main, main]])),
        (
            "hover",
            empty,
            json!(format!("{empty}\nclojure · app.clojure\n13.0%: 130 ms in 13 samples")),
        ),
        ("key", "r", Value::Null),
        ("button", "java", Value::Null),
        (
            "hover",
            "checkout",
            json!(
                "checkout\nruby · app.ruby\n65.0%: 650 ms in 65 samples\n25.0% self: 250 ms in 25 samples"
            ),
        ),
        ("button", "Allocations", Value::Null),
        ("text", "#total", json!("513 KiB in 18 objects")),
        ("rows", "", json!([["all"], ["checkout"], [charge], ["byte[]"]])),
    ];
    let seen = visit(&shop(), &steps.each_ref().map(|(action, argument, _)| (*action, *argument)));
    for ((action, argument, expected), seen) in steps.iter().zip(&seen) {
        assert_eq!(seen, expected, "{action} {argument}");
    }
}

#[test]
fn frames_have_their_language_s_colour_and_a_deep_stack_scrolls() {
    let deep: Vec<String> = (0..5000).map(|depth| format!("toy f{depth}")).collect();
    let top = ["ruby a", "java b", "clojure c", "ruby d"].into_iter();
    let stack: Vec<&str> = top.chain(deep.iter().map(String::as_str)).collect();
    let steps = [
        ("colour", "a"),
        ("colour", "b"),
        ("colour", "c"),
        ("colour", "d"),
        ("scroll", "1000000"),
        ("hover", "f4999"),
    ];
    let seen = visit(&[cpu(&stack, 1)], &steps);
    let strongest =
        |colour: &Value| (0..3).max_by_key(|&channel| colour[channel].as_u64().unwrap());
    let [red, green, blue] = [0, 1, 2].map(Some);
    assert_eq!(seen[..4].iter().map(strongest).collect::<Vec<_>>(), [red, blue, green, red]);
    assert!(seen[5].as_str().unwrap().starts_with("f4999\ntoy"), "{}", seen[5]);
}

#[test]
fn its_table_sorts_opens_to_lines_keeps_to_the_users_code_and_keeps_names_as_text() {
    let awkward = format!("python {}", AWKWARD.0);
    let mut recursive = in_cart(7, "java a.Json.parse", 40);
    let cart = recursive["frames"][1].clone();
    recursive["frames"].as_array_mut().unwrap().insert(1, cart);
    let records = [recursive, in_cart(9, &awkward, 50), cpu(&["jvm GC"], 10)];
    let row = |own: u64, total: u64, rest: &str| {
        format!("{} {own}.0% {} {total}.0% {rest}", milliseconds(own), milliseconds(total))
    };
    let (cart, main) = ("Cart#total app.ruby ruby", "shop.Main.main app.java java");
    let hostile = row(50, 50, &format!("{} app.python python", AWKWARD.1));
    let (parse, gc) = (row(40, 40, "a.Json.parse app.java java"), row(10, 10, "GC app.jvm jvm"));
    let steps = [
        ("text", "#main", json!("shop.Main <b> (pid 42)")),
        ("button", "Your code", Value::Null),
        ("rows", "", json!([["all"], ["shop.Main.main"], ["Cart#total"], ["Cart#total"]])),
        ("button", "Table", Value::Null),
        ("button", "Cart#total", Value::Null),
        (
            "table",
            "",
            json!([
                row(90, 90, cart),
                row(40, 40, "line 7"),
                row(50, 50, "line 9"),
                row(0, 90, main)
            ]),
        ),
        ("button", "Cart#total", Value::Null),
        ("key", "y", Value::Null),
        ("table", "", json!([hostile, parse, gc, row(0, 90, main), row(0, 90, cart)])),
        ("button", "Function", Value::Null),
        ("table", "", json!([hostile, row(0, 90, cart), gc, parse, row(0, 90, main)])),
        ("button", "Total", Value::Null),
        ("button", "Total", Value::Null),
        ("search", "app.j", json!("100.0% matched")),
        ("table", "", json!([gc, parse, row(0, 90, main)])),
    ];
    let seen = visit(&records, &steps.each_ref().map(|(action, argument, _)| (*action, *argument)));
    for ((action, argument, expected), seen) in steps.iter().zip(&seen) {
        assert_eq!(seen, expected, "{action} {argument}");
    }
}

fn milliseconds(samples: u64) -> String {
    if samples == 0 { "0 ns".into() } else { format!("{samples}0 ms") }
}

#[test]
fn a_comparison_is_red_where_it_has_grown_and_blue_where_it_has_shrunk() {
    let scene = diff::before_and_after(1);
    let steps = [
        ("colour", "Cart#total"),
        ("colour", "render"),
        ("hover", "Cart#total"),
        ("key", "t"),
        ("button", "Total change"),
        ("table", ""),
    ];
    let grown = visit_report(&scene, &["after", "--diff", "before"], &steps);
    let shrunk = visit_report(&scene, &["before", "--diff", "after"], &steps);
    let redness = |colour: &Value| colour[0].as_i64().unwrap() - colour[2].as_i64().unwrap();
    let [red, level, blue] = [&grown[0], &grown[1], &shrunk[0]].map(redness);
    assert!(red > 40 && level.abs() < 10 && blue < -40, "{red} {level} {blue}");
    assert!(
        grown[2].as_str().unwrap().ends_with("+4 s ±1.33 s: from 20 s to 24 s"),
        "{}",
        grown[2]
    );
    assert!(grown[5][0].as_str().unwrap().starts_with("+8 s ±632 ms +8 s 9 s"), "{}", grown[5]);
    report(&scene, &["out.html"]).code(1).one_notice("it is a comparison");
}
