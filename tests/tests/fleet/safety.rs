//! Where records and secrets can go.

use crate::{class_path, console, counts, sending};
use stackglot_tests::receiver::{Answer, Receiver};
use stackglot_tests::{Jdk, Launch, Scene, otlp};

const SECRET: &str = "s3cr3tk3y";

#[test]
fn a_secret_follows_no_redirect_and_reaches_no_message_or_file() {
    let elsewhere = Receiver::taking();
    let answers = [
        Answer::status(307, &format!("Location: {}/{SECRET}\r\n", elsewhere.url), b""),
        Answer::status(302, &format!("Location: {}/\r\n", elsewhere.url), b""),
        Answer::status(401, "", format!("\x12\x09{SECRET}").as_bytes()),
        Answer::Bytes(format!("{SECRET}\r\n\r\n").into_bytes()),
    ];
    for answer in answers {
        let receiver = Receiver::new(move |_| answer.clone());
        let scene = sending(
            &format!(
                "format = 'otlp'\nendpoint = '{}'\nheaders = {{ authorization = 'Bearer {{env:TOKEN}}' }}\n\
                 [sink.sentry]\nformat = 'sentry'\ndsn = '{{env:DSN}}'",
                receiver.url
            ),
            "'sentry', 'out'",
        );
        let mut java = console(&scene, &[]);
        java.env("TOKEN", format!("{SECRET}\n")).env("DSN", receiver.dsn(SECRET));
        let run = java.arg("repeat 1 1").finish().success();
        assert_eq!((run.notices().len(), counts(&scene)), (2, [0, 1]), "{}", run.stderr);
        let all = format!("{}{}{:?}", run.stderr, scene.status(), scene.records());
        assert!(!all.contains(SECRET), "{all}");
        for request in receiver.requests() {
            assert!(request.headers.values().any(|it| it.ends_with(SECRET)));
            assert!(!String::from_utf8_lossy(&request.body).contains(SECRET));
        }
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn the_environments_headers_go_to_no_host_that_the_policy_chooses() {
    let (standard, chosen) = (Receiver::taking(), Receiver::taking());
    let scene = sending(&format!("format = 'otlp'\nendpoint = '{}'", chosen.url), "");
    let mut java = console(&scene, &[]);
    java.env("OTEL_EXPORTER_OTLP_ENDPOINT", &standard.url)
        .env("OTEL_EXPORTER_OTLP_HEADERS", "token=a");
    java.arg("repeat 1 1").finish().success();
    assert!(standard.requests().is_empty() && chosen.requests().len() == 2);
    assert!(chosen.requests().iter().all(|it| !it.headers.contains_key("token")));
}

#[test]
fn nothing_is_sent_unless_a_sink_says_so() {
    let (receiver, scene) = (Receiver::taking(), Scene::new());
    let run = |policy| {
        let mut run = scene.stackglot();
        run.env("OTEL_EXPORTER_OTLP_ENDPOINT", &receiver.url)
            .env("SENTRY_DSN", receiver.dsn("abc"));
        run.args(["run", "--policy", policy, "--"]).arg(Jdk::get(17).java());
        run.args(["-cp", class_path(), "Traced", "sdk", "platform"]).finish().success()
    };
    run("default");
    run("production");
    assert!(receiver.requests().is_empty());
    assert_eq!(run("fleet").notices(), [""; 0]);
    assert!(
        ["/v1/logs", "/profiles", "/envelope/"].iter().all(|path| !receiver.taken(path).is_empty())
    );
}

#[test]
fn a_reload_cannot_send_past_the_start_up_options() {
    let (allowed, other) = (Receiver::taking(), Receiver::taking());
    let keys = |to: &Receiver| format!("format = 'otlp'\nendpoint = '{}'", to.url);
    let scene = sending(&keys(&allowed), "");
    let option = format!("endpoints={}", allowed.url.trim_start_matches("http://"));
    let mut jvm = console(&scene, &[&option]).start();
    jvm.ask("repeat 1 1");
    scene.write(
        "policy.toml",
        std::fs::read(sending(&keys(&other), "").path("policy.toml")).unwrap(),
    );
    jvm.wait_for_stderr("is not among the start-up option `endpoints`");
    jvm.ask("repeat 1 1");
    jvm.finish().success();
    assert_eq!((otlp::logs(&allowed.taken("logs")).len(), other.requests().len()), (2, 0));
}

#[test]
fn tls_takes_only_a_certificate_of_a_trusted_authority_for_that_host() {
    let (keys, jdk) = (Scene::new(), Jdk::get(17));
    for name in ["own", "other"] {
        let store = ["-keystore", name, "-storepass", "secret", "-alias", "key"];
        let keytool = |flags: &[&str]| {
            keys.plain(jdk.tool("keytool")).args(flags).args(store).finish().success()
        };
        keytool(&["-genkeypair", "-keyalg", "EC", "-dname", "CN=test", "-ext", "SAN=ip:127.0.0.1"]);
        keytool(&["-exportcert", "-rfc", "-file", &format!("{name}.pem")]);
    }
    let mut java = keys.plain(jdk.java());
    java.args(["-Djavax.net.ssl.keyStore=own", "-Djavax.net.ssl.keyStorePassword=secret"]);
    let mut server = java.args(["-cp", class_path(), "SecureReceiver"]).start();
    let port = server.wait_for_stdout("");

    let file = |name: &str| keys.path(name).display().to_string();
    for (host, key, system, written) in [
        ("127.0.0.1", format!("certificate = '{}'", file("own.pem")), "other.pem", 1),
        ("127.0.0.1", String::new(), "own.pem", 1),
        ("127.0.0.1", String::new(), "other.pem", 0),
        ("127.0.0.1", format!("certificate = '{}'", file("other.pem")), "own.pem", 0),
        ("localhost", String::new(), "own.pem", 0),
    ] {
        let scene =
            sending(&format!("format = 'otlp'\nendpoint = 'https://{host}:{port}'\n{key}"), "");
        let run = console(&scene, &[])
            .env("SSL_CERT_FILE", file(system))
            .arg("repeat 1 1")
            .finish()
            .success();
        assert_eq!(counts(&scene), [written, 1 - written], "{host} {key} {system}: {}", run.stderr);
        assert_eq!(run.stderr.contains("invalid peer certificate"), written == 0, "{}", run.stderr);
    }
    assert_eq!(server.finish().stdout.matches("/v1/logs").count(), 2);
}
