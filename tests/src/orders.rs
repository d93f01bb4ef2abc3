//! `tests/programs/orders`, a Spring Boot service under OpenTelemetry's agent, and its client.

use crate::{Jdk, Launch, Live, program_with, runtime};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

/// The trace in which an order is asked for.
pub fn trace_of(order: u64) -> String {
    let mix = |number: u64| (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    format!("{:016x}{:016x}", mix(order), mix(mix(order)))
}

/// Starts it with `java`, and gives its port once it has served its first requests.
pub fn start(java: &mut Command, flags: &[&str]) -> (Live, u16) {
    let jars = runtime("spring-boot");
    let classes =
        program_with("orders", &Jdk::get(17), &["-Xlint:-classfile", "-proc:none", "-cp", &jars]);
    java.arg(format!("-javaagent:{}", runtime("opentelemetry")));
    java.args(["traces", "metrics", "logs"].map(|it| format!("-Dotel.{it}.exporter=none")));
    java.args(["-cp", &format!("{classes}:{jars}"), "orders.Orders"]);
    let mut jvm = java.args(["--server.address=127.0.0.1", "--server.port=0"]).args(flags).start();
    let port = jvm.wait_for_stdout("listening at ").rsplit(' ').next().unwrap().parse().unwrap();
    [1_000_000, 1_000_003].into_iter().for_each(|order| ask(port, order));
    (jvm, port)
}

/// Asks for one order, and checks the status of the answer.
pub fn ask(port: u16, order: u64) {
    let (mut stream, mut answer) =
        (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    let header = format!("traceparent: 00-{}-00f067aa0ba902b7-01", trace_of(order));
    write!(stream, "GET /orders/{order} HTTP/1.0\r\n{header}\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    assert_eq!(answer.split(' ').nth(1), Some(if order % 10 == 3 { "500" } else { "200" }));
}
