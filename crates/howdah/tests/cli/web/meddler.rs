//! A simulated network for HTTP: a SOCKS5 proxy to this host's real servers, which hands each request to a test.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::command::Howdah;

type Rule = dyn Fn(&mut Exchange) -> Vec<u8> + Send + Sync;

pub struct Meddler {
    port: u16,
    /// The port and the first line of each request.
    seen: Arc<Mutex<Vec<(u16, String)>>>,
    strikes: Arc<AtomicUsize>,
}

pub struct Exchange {
    pub port: u16,
    /// Such as `GET /path?query`.
    pub line: String,
    pub body: Vec<u8>,
    headers: String,
    strikes: Arc<AtomicUsize>,
}

impl Meddler {
    /// `rule` returns the reply. An empty one closes the connection unanswered.
    pub fn new(rule: impl Fn(&mut Exchange) -> Vec<u8> + Send + Sync + 'static) -> Meddler {
        Meddler::start(None, rule)
    }

    /// One that stands in for the web server on this port, and is no proxy.
    pub fn before(port: u16, rule: impl Fn(&mut Exchange) -> Vec<u8> + Send + Sync + 'static) -> Meddler {
        Meddler::start(Some(port), rule)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    fn start(server: Option<u16>, rule: impl Fn(&mut Exchange) -> Vec<u8> + Send + Sync + 'static) -> Meddler {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let meddler =
            Meddler { port: listener.local_addr().unwrap().port(), seen: Arc::default(), strikes: Arc::default() };
        let (rule, seen, strikes): (Arc<Rule>, _, _) = (Arc::new(rule), meddler.seen.clone(), meddler.strikes.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (rule, seen, strikes) = (rule.clone(), seen.clone(), strikes.clone());
                thread::spawn(move || {
                    let mut exchange = receive(&client, server.map_or_else(|| greet(&client), Ok)?, strikes)?;
                    seen.lock().unwrap().push((exchange.port, exchange.line.clone()));
                    (&client).write_all(&rule(&mut exchange))
                });
            }
        });
        meddler
    }

    /// `side` is `source` or `target`.
    pub fn on(&self, side: &str, run: Howdah) -> Howdah {
        run.args([format!("--{side}-via"), self.address()])
    }

    pub fn strikes(&self) -> usize {
        self.strikes.load(SeqCst)
    }

    /// The ports of the requests whose first line has these words.
    pub fn requests(&self, words: &str) -> Vec<u16> {
        self.seen.lock().unwrap().iter().filter(|(_, line)| line.contains(words)).map(|(port, _)| *port).collect()
    }
}

/// Returns the port that the client wants.
fn greet(mut client: &TcpStream) -> io::Result<u16> {
    let mut input = client;
    let mut take = |length| {
        let mut bytes = vec![0; length];
        input.read_exact(&mut bytes).map(|()| bytes)
    };
    let methods = take(2)?[1];
    take(methods.into())?;
    client.write_all(&[5, 0])?;
    let host_length = if take(4)?[3] == 3 { take(1)?[0].into() } else { 4 };
    let port = u16::from_be_bytes(take(host_length + 2)?[host_length..].try_into().unwrap());
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).map(|()| port)
}

fn receive(client: &TcpStream, port: u16, strikes: Arc<AtomicUsize>) -> io::Result<Exchange> {
    let mut input = BufReader::new(client);
    let mut lines = (&mut input).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?.replace(" HTTP/1.1", "");
    let headers: Vec<_> = lines.collect();
    let length = headers.iter().find_map(|header| header.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    input.read_exact(&mut body)?;
    Ok(Exchange { port, line, body, headers: headers.join("\r\n"), strikes })
}

impl Exchange {
    pub fn has(&self, words: &str) -> bool {
        self.line.contains(words)
    }

    pub fn with_line(&self, line: String) -> Exchange {
        let Exchange { port, body, headers, strikes, .. } = self;
        Exchange { port: *port, line, body: body.clone(), headers: headers.clone(), strikes: strikes.clone() }
    }

    /// True for the first `most` times that it is asked, over all requests.
    pub fn strikes(&self, most: usize) -> bool {
        self.strikes.fetch_update(SeqCst, SeqCst, |count| (count < most).then_some(count + 1)).is_ok()
    }

    /// The real server's reply, with no length: it ends where the connection does, so one that is cut looks whole.
    pub fn forward(&self) -> Vec<u8> {
        let mut reply = Vec::new();
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).and_then(|mut server| {
            server.write_all(
                &[format!("{} HTTP/1.0\r\n{}\r\n\r\n", self.line, self.headers).as_bytes(), &self.body].concat(),
            )?;
            server.read_to_end(&mut reply)
        });
        let mut rest = &reply[..];
        while let Some(end) = rest.windows(4).position(|it| it == b"\r\n\r\n") {
            let (head, body) = (String::from_utf8_lossy(&rest[..end]), &rest[end + 4..]);
            if !head.contains(" 100 Continue") {
                let kept = head.lines().filter(|line| !line.to_lowercase().starts_with("content-length"));
                let head = kept.chain(["Connection: close\r\n\r\n"]).collect::<Vec<_>>().join("\r\n");
                return [head.as_bytes(), body].concat();
            }
            rest = body;
        }
        Vec::new()
    }
}

/// What a server answers to an operation that it does not know.
pub fn unknown_operation() -> Vec<u8> {
    let thrown =
        r#"{"RemoteException":{"javaClassName":"IllegalArgumentException","message":"Invalid Operation [X]"}}"#;
    format!("HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n{thrown}").into()
}

/// Flips a bit in the first `times` replies that carry a file's bytes.
pub fn flipping_reads(times: usize) -> Meddler {
    spoiling_reads(times, |reply| *reply.iter_mut().nth_back(50).unwrap() ^= 1)
}

/// Ends the first `times` replies that carry a file's bytes early, with no error.
pub fn cutting_reads(times: usize) -> Meddler {
    spoiling_reads(times, |reply| reply.truncate(reply.len() - 100))
}

fn spoiling_reads(times: usize, spoil: fn(&mut Vec<u8>)) -> Meddler {
    Meddler::new(move |exchange| {
        let mut reply = exchange.forward();
        let is_read = exchange.has("op=OPEN") || exchange.has("/streamFile/");
        if is_read && reply.starts_with(b"HTTP/1.1 200") && exchange.strikes(times) {
            spoil(&mut reply);
        }
        reply
    })
}

/// Flips a bit in the first upload.
pub fn flipping_a_write() -> Meddler {
    Meddler::new(|exchange| {
        if !exchange.body.is_empty() && exchange.strikes(1) {
            exchange.body[0] ^= 1;
        }
        exchange.forward()
    })
}
