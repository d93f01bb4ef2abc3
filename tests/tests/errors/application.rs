//! The user's own code is told from its dependencies, however the program is packaged.

use crate::*;

const SOURCES: [(&str, &str); 3] = [
    (
        "Parser",
        "package org.lib; public class Parser { public static void parse() { Integer.parseInt(\"x\"); } }",
    ),
    (
        "Launcher",
        "package org.lib; public class Launcher { public static void main(String[] a) throws Exception { Class.forName(\"com.shop.web.Main\").getMethod(\"main\", String[].class).invoke(null, (Object) a); } }",
    ),
    (
        "Main",
        "package com.shop.web; public class Main { public static void main(String[] a) { org.lib.Parser.parse(); } }",
    ),
];

#[test]
fn in_folders_jars_and_fat_jars() {
    let (scene, jdk) = (Scene::new(), Jdk::get(21));
    let run = |tool: &str, line: &str| {
        _ = scene.plain(jdk.tool(tool)).args(line.split(' ')).finish().success()
    };
    SOURCES.iter().for_each(|(name, source)| _ = scene.write(format!("{name}.java"), source));
    run("javac", "-d lib Parser.java Launcher.java");
    run("javac", "-d app -cp lib Main.java");
    run("jar", "-cf lib-1.2.jar -C lib .");
    run("jar", "-cf shop-1.0.jar -C app .");
    run("jar", "-cf shop.jar -C app .");
    run(
        "jar",
        "--create --file=fat.jar --main-class=org.lib.Launcher --date=2026-01-02T00:00:00Z -C app . -C lib .",
    );

    let own = |app: &str, arguments: &str| {
        scene.write(
            POLICY,
            format!("{app}\n{}", capture_policy("class = '*.NumberFormatException'")),
        );
        scene.run(jdk.java()).args(arguments.split(' ')).finish().code(1);
        let record = scene.records().pop().unwrap();
        let own = all_frames(&record).iter().filter(|frame| frame["app"] == true);
        Vec::from_iter(own.map(|frame| frame["function"].as_str().unwrap().to_owned()))
    };
    for arguments in [
        "-cp app:lib-1.2.jar org.lib.Launcher",
        "-cp lib-1.2.jar:shop-1.0.jar com.shop.web.Main",
        "-cp shop.jar:lib-1.2.jar org.lib.Launcher",
        "-jar fat.jar",
    ] {
        assert_eq!(own("", arguments), ["com.shop.web.Main.main"], "{arguments}");
    }
    assert_eq!(own("app = 'Parser.java'", "-jar fat.jar"), ["org.lib.Parser.parse"]);
    assert_eq!(own("app = '!org.*'", "-cp app:lib org.lib.Launcher"), ["com.shop.web.Main.main"]);
}

#[test]
fn a_runtime_is_not_the_application_even_before_its_plugin_wakes() {
    let scene = Scene::with_policy(
        &capture_policy("depth = 256").replace("on = 'exception'", "on = 'cpu'\ninterval = '2ms'"),
    );
    let mut java = scene.run(Jdk::get(21).java());
    java.args([QUICK, "-jar", &runtime("jruby-9.4"), "--disable-gems", "-e", "1"])
        .finish()
        .success();
    let records = scene.records();
    let own = records.iter().flat_map(all_frames).filter(|frame| frame["app"] == true);
    let own = Vec::from_iter(own.filter(|frame| frame["file"] != "-e"));
    assert!(records.len() > 100 && own.is_empty(), "{own:?}");
}
