//! `--diff`, as a table.

use crate::*;

/// In the later run the cart's lines have moved down, a new one is among them, and the file is in another folder.
pub(crate) fn before_and_after(scale: u64) -> Scene {
    let run = |lines: &[(u32, u64)], file: &str, jit: u64, scale: u64| {
        let carts = lines.iter().map(|&(line, weight)| {
            let mut record = in_cart(line, "java a.Db.query", weight * scale);
            record["frames"][1]["file"] = file.into();
            record
        });
        let others = [("ruby render", 3000), ("ruby route", 800), ("ruby log", 400)];
        let others = others.map(|(frame, weight)| {
            cpu(&["java shop.Main.main", frame], (weight + jit / 50) * scale)
        });
        crate::lines(&carts.chain(others).chain([cpu(&["jvm JIT"], jit)]).collect::<Vec<_>>())
    };
    let scene = Scene::new();
    scene.write("before", run(&[(7, 1400), (9, 600)], "v1/cart.rb", 100, 1));
    scene.write("after", run(&[(10, 1400), (11, 400), (13, 600)], "v2/cart.rb", 900, scale));
    scene
}

fn rows(scene: &Scene, flags: &[&str]) -> Vec<String> {
    let text = report(scene, &[&["after", "--diff", "before"], flags].concat()).success().stdout;
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn the_function_that_has_changed_is_first_and_so_is_its_new_line() {
    let scene = before_and_after(1);
    let expected = [
        "CPU time: 63.1 s -> 75.5 s; of shop.Main <b> (pid 42), then shop.Main <b> (pid 42)",
        "The JVM's own work: JIT 1.00 s -> 9.00 s",
        "change noise before after function, by self",
        "+4.00 s ±1.33 s 20.0 s 24.0 s Cart#total (v2/cart.rb)",
    ];
    assert_eq!(rows(&scene, &[])[..4], expected);
    assert_eq!(
        rows(&scene, &["--lines"])[3],
        "+4.00 s ±400 ms 0 ns 4.00 s Cart#total (v2/cart.rb:11)"
    );
    assert!(
        rows(&scene, &["--by", "total"])[3..6]
            .iter()
            .any(|row| row.ends_with("66.5 s shop.Main.main"))
    );
    report(&scene, &["after", "--diff", "before", "-o", "out.pb.gz"]).code(2);
    report(&scene, &["after", "--diff", "before", "-o", "before"])
        .code(1)
        .one_notice("one of the files to read");
}

#[test]
fn a_longer_run_is_no_change_of_its_functions() {
    let found = rows(&before_and_after(3), &[]);
    assert!(found[2].starts_with("Most functions took 3.03 times as long."), "{found:?}");
    assert!(
        found[4].starts_with("+11.3 s") && found[4].ends_with("Cart#total (v2/cart.rb)"),
        "{found:?}"
    );
}

#[test]
fn the_users_function_has_the_change_of_its_libraries_and_a_trigger_of_one_run_is_not_compared() {
    let run = |weight| {
        let mut calls =
            ["java lib.A.a", "java lib.B.b"].map(|it| cpu(&["java shop.Risk.invert", it], weight));
        calls.iter_mut().for_each(|record| record["frames"][1]["app"] = true.into());
        calls
    };
    let (scene, mut live) = (Scene::new(), cpu(&["java shop.Risk.keep"], 1));
    (live["trigger"], live["unit"], live["value"]) = ("alloc".into(), "bytes".into(), 2048.into());
    let steady = ["java a.C.c", "java a.D.d", "java a.E.e"].map(|it| cpu(&[it], 500));
    scene.write("before", lines(&[&run(100)[..], &steady, &[live]].concat()));
    scene.write("after", lines(&[&run(300)[..], &steady].concat()));
    let found = rows(&scene, &[]);
    assert!(found[4].ends_with("your function, with the libraries that it calls"), "{found:?}");
    assert!(found[5].starts_with("+4.00 s") && found[5].contains("shop.Risk.invert"), "{found:?}");
    assert_eq!(found[6..], ["", "Allocations: 2.00 KiB, only in the earlier run"]);
    assert_eq!(rows(&scene, &["--within", "A.a"])[0][..26], *"CPU time: 1.00 s -> 3.00 s");
}
