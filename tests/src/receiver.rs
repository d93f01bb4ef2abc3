//! An HTTP server on loopback, which keeps each request and answers as a test says.

use flate2::read::GzDecoder;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

/// A request that has arrived.
#[derive(Clone)]
pub struct Request {
    /// When it did.
    pub time: Instant,
    /// Its path.
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The length of its body, as it was sent.
    pub compressed: usize,
    /// Without its gzip.
    pub body: Vec<u8>,
    /// Whether it was given [`Answer::ok`].
    pub was_taken: bool,
}

/// What a request gets.
#[derive(Clone, PartialEq)]
pub enum Answer {
    /// These very bytes.
    Bytes(Vec<u8>),
    /// These, and then more without end.
    Endless(Vec<u8>),
    /// Nothing, for as long as the client waits.
    Silence,
}

impl Answer {
    /// 200, with no body.
    pub fn ok() -> Self {
        Self::status(200, "", b"")
    }

    /// Each of `headers` ends in CRLF.
    pub fn status(code: u16, headers: &str, body: &[u8]) -> Self {
        let head = format!("HTTP/1.1 {code} X\r\nContent-Length: {}\r\n{headers}\r\n", body.len());
        Self::Bytes([head.as_bytes(), body].concat())
    }
}

type Answers = dyn FnMut(&Request) -> Answer + Send;

/// It serves until the test's process ends.
pub struct Receiver {
    /// Such as `http://127.0.0.1:4318`.
    pub url: String,
    state: Arc<Mutex<(Vec<Request>, Box<Answers>)>>,
}

impl Receiver {
    /// One that takes everything.
    pub fn taking() -> Self {
        Self::new(|_| Answer::ok())
    }

    /// One that asks `answers` what to say.
    pub fn new(answers: impl FnMut(&Request) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new((Vec::new(), Box::new(answers) as Box<Answers>)));
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || serve(stream, &state));
            }
        });
        Self { url, state }
    }

    /// A DSN for it, with this key and the project 7.
    pub fn dsn(&self, key: &str) -> String {
        format!("{}/7", self.url.replace("://", &format!("://{key}@")))
    }

    /// All so far.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().0.clone()
    }

    /// The bodies of those that it has taken, at a path that has `part`.
    pub fn taken(&self, part: &str) -> Vec<Vec<u8>> {
        let taken = self.requests().into_iter().filter(|it| it.was_taken && it.path.contains(part));
        taken.map(|request| request.body).collect()
    }
}

/// A port of loopback on which nothing listens just now.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn serve(stream: TcpStream, state: &Mutex<(Vec<Request>, Box<Answers>)>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let (mut request, mut state) = (read(&mut stream)?, state.lock().unwrap());
        let answer = state.1(&request);
        request.was_taken = answer == Answer::ok();
        state.0.push(request);
        drop(state);
        match answer {
            Answer::Bytes(bytes) => stream.get_mut().write_all(&bytes).ok()?,
            Answer::Endless(start) => {
                stream.get_mut().write_all(&start).ok()?;
                std::io::copy(&mut std::io::repeat(b'x'), stream.get_mut()).ok()?;
            }
            Answer::Silence => {}
        }
    }
}

fn read(stream: &mut impl BufRead) -> Option<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        stream.read_until(b'\n', &mut head).ok().filter(|length| *length > 0)?;
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).ok()?;
    let header = |it: &httparse::Header<'_>| {
        (it.name.to_lowercase(), String::from_utf8_lossy(it.value).into_owned())
    };
    let headers: BTreeMap<_, _> = parsed.headers.iter().map(header).collect();
    let (mut sent, mut body) = (vec![0; headers.get("content-length")?.parse().ok()?], Vec::new());
    stream.read_exact(&mut sent).ok()?;
    assert_eq!(headers["content-encoding"], "gzip");
    GzDecoder::new(&sent[..]).read_to_end(&mut body).unwrap();
    let (time, path) = (Instant::now(), parsed.path?.to_owned());
    Some(Request { time, path, headers, compressed: sent.len(), body, was_taken: false })
}
