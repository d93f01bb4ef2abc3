//! Bugsink, which checks each event against Sentry's schema, and stores and groups it.

use crate::text;
use stackglot_tests::receiver::free_port;
use stackglot_tests::{Jdk, Launch, Scene, Value, eventually, installed, json, programs, runtime};
use std::net::TcpStream;
use std::process::Command;

const SETTINGS: &str = r#"
BUGSINK.update(PHONEHOME=False, VALIDATE_ON_DIGEST="strict", MAX_EVENTS_PER_PROJECT_PER_5_MINUTES=5000,
               MAX_EVENTS_PER_5_MINUTES=5000)
"#;
const PROJECT: &str = r#"
from django.contrib.auth import get_user_model
from projects.models import Project
from teams.models import Team
get_user_model().objects.create_superuser("admin", password="admin")
print(Project.objects.create(name="shop", team=Team.objects.create(name="shop")).dsn)
"#;
/// Each issue's number of events, its last event, and the page of its first.
const ISSUES: &str = r#"
import json
from django.contrib.auth import get_user_model
from django.test import Client
from issues.models import Issue
client = Client(HTTP_HOST="127.0.0.1")
client.force_login(get_user_model().objects.get())
print(json.dumps([{"events": it.event_set.count(), "last": it.event_set.last().get_parsed_data(),
                   "page": client.get(f"/issues/issue/{it.id}/event/first/").content.decode()}
                  for it in Issue.objects.order_by("calculated_type")]))
"#;

fn tool(scene: &Scene, name: &str) -> Command {
    scene.plain(installed().join("bugsink/bin").join(name))
}

fn shell(scene: &Scene, code: &str) -> String {
    let run = tool(scene, "bugsink-manage").args(["shell", "-c", code]).finish().success();
    run.stdout.lines().last().unwrap().to_owned()
}

fn top_frames(issue: &Value, count: usize) -> Vec<String> {
    let error = issue["last"]["exception"]["values"].as_array().unwrap().last().unwrap();
    let frames = error["stacktrace"]["frames"].as_array().unwrap().iter().rev().take(count);
    frames
        .map(|it| {
            format!(
                "{} {}:{} {}",
                text(&it["function"]),
                text(&it["filename"]),
                it["lineno"],
                it["in_app"]
            )
        })
        .collect()
}

#[test]
fn a_thousand_errors_of_one_bug_from_two_jvms_are_one_issue_with_guest_frames() {
    let (scene, port) = (Scene::new(), free_port().to_string());
    let create = ["--template=local", "--host=127.0.0.1", "--port", &port];
    tool(&scene, "bugsink-create-conf").args(create).finish().success();
    scene.write(
        "bugsink_conf.py",
        std::fs::read_to_string(scene.path("bugsink_conf.py")).unwrap() + SETTINGS,
    );
    tool(&scene, "bugsink-manage").arg("migrate").finish().success();
    let (dsn, address) = (shell(&scene, PROJECT), format!("127.0.0.1:{port}"));
    let _server =
        tool(&scene, "bugsink-manage").args(["runserver", "--noreload", &address]).start();
    eventually("Bugsink", || TcpStream::connect(&address).ok());

    let (kotlin, source) = (runtime("kotlin-2.4"), programs().join("fleet/Till.kt"));
    let mut kotlinc = scene.plain(Jdk::get(17).java());
    kotlinc.args([
        "-cp",
        &format!("{}:{kotlin}", runtime("kotlinc-2.4")),
        "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler",
    ]);
    kotlinc
        .args(["-no-stdlib", "-no-reflect", "-cp", &kotlin, "-d", "classes"])
        .arg(source)
        .finish()
        .success();
    scene.write("till.rb", std::fs::read(programs().join("fleet/till.rb")).unwrap());
    scene.write(
        "policy.toml",
        "[[policy]]\nname = 'errors'\non = 'error'\nlocals = true\nto = 'sentry'\n\
         [sink.sentry]\nformat = 'sentry'\ndsn = '{env:SENTRY_DSN}'\n[labels]\n'team name' = 'pay'",
    );
    let ruby = ["-cp", &runtime("jruby-9.4"), "org.jruby.Main", "-X-C", "till.rb", "500"]
        .map(str::to_owned);
    let kotlin = ["-cp", &format!("classes:{kotlin}"), "shop.TillKt", "3"].map(str::to_owned);
    let jvms = [(17, &ruby[..]), (25, &ruby), (21, &kotlin)].map(|(jdk, arguments)| {
        let mut java = scene.java_with_agent(&Jdk::get(jdk), &[]);
        java.env("SENTRY_DSN", &dsn)
            .env("SENTRY_RELEASE", format!("shop@{jdk}"))
            .args(arguments)
            .start()
    });
    let count = "from events.models import Event; print(Event.objects.count())";
    eventually("the events", || {
        std::thread::sleep(std::time::Duration::from_secs(3));
        (shell(&scene, count) == "1003").then_some(())
    });
    jvms.into_iter().for_each(|jvm| assert_eq!(jvm.finish().success().notices(), [""; 0]));

    let issues: Vec<Value> = serde_json::from_str(&shell(&scene, ISSUES)).unwrap();
    let [ruby, kotlin] = &issues[..] else { panic!("there are {} issues", issues.len()) };
    assert_eq!(json!([ruby["events"], kotlin["events"]]), json!([1000, 3]));
    assert_eq!(top_frames(ruby, 2), ["charge till.rb:8 true", "checkout till.rb:12 true"]);
    assert_eq!(
        top_frames(kotlin, 3),
        [
            "shop.charge.<lambda> Till.kt:9 true",
            "shop.audited Till.kt:3 true",
            "shop.charge Till.kt:5 true"
        ]
    );
    for (issue, words) in [
        (ruby, ["charge", "ArgumentError", "[redacted]"]),
        (kotlin, ["shop.audited", "NumberFormatException", "1 euros"]),
    ] {
        assert!(words.iter().all(|word| text(&issue["page"]).contains(word)), "{words:?}");
    }
}
