//! A fake of Google Cloud Storage's XML interface, which can also go wrong in ways that no real server can be made to.

mod objects;
mod wire;

use std::io::{BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use self::objects::Objects;
use self::wire::{Request, Response};
use super::{BUCKET, Bucket};

const TOKEN: &str = "only-for-loopback";

pub struct FakeGcs {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    objects: Objects,
    /// Each strikes one request, whose method and decoded target begin with its text.
    mishaps: Vec<(String, Mishap)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mishap {
    Status(u16),
    /// The request is carried out, and then its connection is closed.
    LostReply,
    HalfAReply,
    FlippedBitInRequest,
    FlippedBitInReply,
}

impl FakeGcs {
    pub const KEYS_IN_A_PAGE: usize = 50;

    pub fn start() -> FakeGcs {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let fake = FakeGcs { address: listener.local_addr().expect("it is bound"), state: Arc::default() };
        let state = fake.state.clone();
        thread::spawn(move || {
            for (stream, state) in listener.incoming().flatten().zip(std::iter::repeat(state)) {
                thread::spawn(move || serve(&stream, &state));
            }
        });
        fake
    }

    /// `target` is a key, with the beginning of a query if it matters, or `?prefix=` and a prefix for a listing.
    pub fn strike(&self, method: &str, target: &str, mishap: Mishap) {
        self.state().mishaps.push((format!("{method} {target}"), mishap));
    }

    pub fn mishaps_to_come(&self) -> usize {
        self.state().mishaps.len()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let mut request = Request::read(&mut reader)?;
        let mut state = state.lock().unwrap();
        let position = state.mishaps.iter().position(|(text, _)| request.summary.starts_with(text));
        let mishap = position.map(|position| state.mishaps.remove(position).1);
        if mishap == Some(Mishap::FlippedBitInRequest) {
            request.body[0] ^= 1;
        }
        let mut response = match mishap {
            Some(Mishap::Status(status)) => Response::error(status, "Mishap"),
            _ if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) => Response::error(401, "NoToken"),
            _ if request.bucket != BUCKET => Response::error(404, "NoSuchBucket"),
            _ => state.objects.answer(&request).unwrap_or_else(|refusal| refusal),
        };
        drop(state);
        if mishap == Some(Mishap::FlippedBitInReply) {
            response.body[0] ^= 1;
        }
        let bytes = response.to_bytes(&request);
        match mishap {
            Some(Mishap::LostReply) => return None,
            Some(Mishap::HalfAReply) => return stream.write_all(&bytes[..bytes.len() / 2]).ok(),
            _ => stream.write_all(&bytes).ok()?,
        }
    }
}

impl Bucket for FakeGcs {
    fn url(&self) -> String {
        format!("gs://{BUCKET}")
    }

    fn env(&self) -> Vec<(&'static str, String)> {
        vec![("GOOGLE_BASE_URL", format!("http://{}", self.address)), ("GOOGLE_BEARER_TOKEN", TOKEN.into())]
    }

    fn put(&self, key: &str, bytes: &[u8]) {
        self.state().objects.store(key, bytes.into(), Vec::new());
    }

    fn get(&self, key: &str) -> Vec<u8> {
        self.state().objects.by_key[key].bytes.clone()
    }

    fn delete(&self, key: &str) {
        self.state().objects.by_key.remove(key);
    }

    fn keys(&self, prefix: &str) -> Vec<String> {
        self.state().objects.by_key.keys().filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    fn uploads(&self, prefix: &str) -> Vec<String> {
        let state = self.state();
        state.objects.uploads.values().map(|upload| upload.key.clone()).filter(|key| key.starts_with(prefix)).collect()
    }
}
