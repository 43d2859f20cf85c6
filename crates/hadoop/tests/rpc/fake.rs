//! A scripted server on loopback, for faults that a real one cannot be made to show on cue.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hadoop::Address;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

const SASL_CALL_ID: i32 = -33;

#[derive(Message, PartialEq)]
pub struct Text {
    #[prost(string, tag = 1)]
    pub text: String,
}

#[derive(Message)]
struct RequestHeader {
    #[prost(sint32, tag = 3)]
    call_id: i32,
    #[prost(bytes, tag = 4)]
    client_id: Vec<u8>,
    #[prost(sint32, tag = 5)]
    retry_count: i32,
}

#[derive(Message)]
struct ResponseHeader {
    #[prost(uint32, required, tag = 1)]
    call_id: u32,
    #[prost(int32, required, tag = 2)]
    status: i32,
    #[prost(string, tag = 4)]
    class: String,
    #[prost(string, tag = 5)]
    message: String,
    #[prost(int32, tag = 6)]
    detail: i32,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub connection: usize,
    pub client_id: Vec<u8>,
    pub id: i32,
    pub retry_count: i32,
    pub text: String,
}

pub enum Action {
    Echo,
    EchoAfter(Duration),
    EchoAndClose,
    Throw(&'static str, &'static str),
    Fatal { class: &'static str, message: &'static str, detail: i32 },
    Send(Vec<u8>),
    Close,
    Ignore,
}

type Script = dyn Fn(&Call) -> Action + Send + Sync;

pub struct Server {
    pub address: Address,
    calls: Arc<Mutex<Vec<Call>>>,
    task: JoinHandle<()>,
}

impl Server {
    pub async fn start(script: impl Fn(&Call) -> Action + Send + Sync + 'static) -> Server {
        Server::start_on(0, script).await
    }

    pub async fn start_on(port: u16, script: impl Fn(&Call) -> Action + Send + Sync + 'static) -> Server {
        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        let address = Address { host: "127.0.0.1".into(), port: listener.local_addr().unwrap().port() };
        let calls = Arc::new(Mutex::new(Vec::new()));
        let log = calls.clone();
        let script: Arc<Script> = Arc::new(move |call| {
            log.lock().unwrap().push(call.clone());
            script(call)
        });
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                connections.spawn(serve(socket, connections.len(), script.clone()));
            }
        });
        Server { address, calls, task }
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    pub async fn stop(self) -> Address {
        self.task.abort();
        let _ = self.task.await;
        self.address
    }
}

async fn serve(socket: TcpStream, connection: usize, script: Arc<Script>) -> std::io::Result<()> {
    let (mut reader, writer) = socket.into_split();
    let writer = Arc::new(tokio::sync::Mutex::new(writer));
    let mut delayed = JoinSet::new();
    reader.read_exact(&mut [0; 7]).await?;
    loop {
        let mut frame = vec![0; reader.read_u32().await? as usize];
        reader.read_exact(&mut frame).await?;
        let mut rest = &frame[..];
        let RequestHeader { call_id: id, client_id, retry_count } = RequestHeader::decode_length_delimited(&mut rest)?;
        if id == SASL_CALL_ID {
            // What a server without security answers: success, which is state 0 in field 2.
            let header = ResponseHeader { call_id: id as u32, ..ResponseHeader::default() };
            let frame = [header.encode_length_delimited_to_vec(), vec![2, 0x10, 0]].concat();
            writer.lock().await.write_all(&[&(frame.len() as u32).to_be_bytes(), &frame[..]].concat()).await?;
        }
        if id < 0 {
            continue;
        }
        let [_method, text] = [(); 2].map(|()| Text::decode_length_delimited(&mut rest).unwrap().text);
        let call = Call { connection, client_id, id, retry_count, text };
        let action = script(&call);
        let bytes = match &action {
            Action::Echo | Action::EchoAndClose => reply(&call, 0, "", "", 0),
            &Action::EchoAfter(delay) => {
                let writer = writer.clone();
                delayed.spawn(async move {
                    tokio::time::sleep(delay).await;
                    writer.lock().await.write_all(&reply(&call, 0, "", "", 0)).await
                });
                continue;
            }
            Action::Throw(class, message) => reply(&call, 1, class, message, 1),
            Action::Fatal { class, message, detail } => reply(&call, 2, class, message, *detail),
            Action::Send(bytes) => bytes.clone(),
            Action::Close | Action::Ignore => Vec::new(),
        };
        writer.lock().await.write_all(&bytes).await?;
        if matches!(action, Action::EchoAndClose | Action::Fatal { .. } | Action::Send(_) | Action::Close) {
            return Ok(());
        }
    }
}

fn reply(call: &Call, status: i32, class: &str, message: &str, detail: i32) -> Vec<u8> {
    let header =
        ResponseHeader { call_id: call.id as u32, status, class: class.into(), message: message.into(), detail };
    let mut frame = header.encode_length_delimited_to_vec();
    if status == 0 {
        frame.extend(Text { text: call.text.clone() }.encode_length_delimited_to_vec());
    }
    [&(frame.len() as u32).to_be_bytes(), &frame[..]].concat()
}
