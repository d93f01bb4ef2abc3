//! What one busy JVM sends under the policy `fleet`.

use crate::figures::{row, table};
use stackglot_tests::receiver::Receiver;
use stackglot_tests::{Jdk, Scene, orders, repository};
use std::time::{Duration, Instant};

const CLIENTS: u64 = 4;
/// Each client asks so often.
const PACE: Duration = Duration::from_millis(80);
/// Both are whole numbers of the policy's `flush`.
const WARM_UP: Duration = Duration::from_secs(60);
const MEASURED: Duration = Duration::from_secs(120);

pub fn run() {
    let receiver = Receiver::taking();
    let scene = Scene::with_policy(
        &std::fs::read_to_string(repository().join("config/fleet.toml")).unwrap(),
    );
    let mut java = scene.java_with_agent(&Jdk::get(25), &[]);
    java.env("OTEL_EXPORTER_OTLP_ENDPOINT", &receiver.url).env("SENTRY_DSN", receiver.dsn("key"));
    let ((jvm, port), start) = (orders::start(&mut java, &[]), Instant::now());
    let client = |first: u64| {
        for round in 0..(WARM_UP + MEASURED).div_duration_f64(PACE) as u32 {
            std::thread::sleep((start + PACE * round).saturating_duration_since(Instant::now()));
            orders::ask(port, u64::from(round) * CLIENTS + first);
        }
    };
    std::thread::scope(|scope| {
        (0..CLIENTS).for_each(|first| drop(scope.spawn(move || client(first))))
    });
    assert_eq!(jvm.finish().success().notices(), [""; 0]);

    table("Sent in an hour", &["", "Requests", "As sent", "Before compression"]);
    let (period, scale) =
        (start + WARM_UP..start + WARM_UP + MEASURED, 3600.0 / MEASURED.as_secs_f64());
    for (name, path) in [("Profiles", "profiles"), ("Logs", "logs"), ("Sentry", "envelope")] {
        let mut requests = receiver.requests();
        requests.retain(|it| it.path.contains(path) && period.contains(&it.time));
        let size = |bytes: usize| format!("{:.2} MB", bytes as f64 * scale / 1e6);
        row(&[
            name,
            &format!("{:.0}", requests.len() as f64 * scale),
            &size(requests.iter().map(|it| it.compressed).sum()),
            &size(requests.iter().map(|it| it.body.len()).sum()),
        ]);
    }
}
