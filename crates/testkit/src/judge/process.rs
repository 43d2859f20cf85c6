//! The judge's JVM, and the matching of its replies to their requests.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use serde_json::Value;

use crate::jvm::{Jvm, Tuning};
use crate::kerberos::Realm;
use crate::sandbox::Sandbox;
use crate::setup::Hadoop;

/// Who waits for each request id. `None` once the JVM has ended.
type Waiting = Arc<Mutex<Option<HashMap<u64, Sender<Value>>>>>;

pub(crate) struct JudgeProcess {
    requests: Mutex<ChildStdin>,
    waiting: Waiting,
    next_id: AtomicU64,
    log: PathBuf,
}

impl JudgeProcess {
    /// The one JVM that serves every cluster of this process that has no Kerberos.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<(Arc<JudgeProcess>, Sandbox)> = LazyLock::new(|| {
            let sandbox = Sandbox::create();
            (JudgeProcess::start(&sandbox, None), sandbox)
        });
        SHARED.0.clone()
    }

    /// Hadoop's security settings are global to a JVM, so a secure cluster needs one of its own, in its sandbox.
    pub fn start(sandbox: &Sandbox, realm: Option<&Realm>) -> Arc<Self> {
        let command = Jvm::new(sandbox, Hadoop::default(), Tuning::Test, realm).command(sandbox, "WARN", "judge.Judge");
        Self::spawn(command, sandbox.mkdir("logs").join("judge.log"))
    }

    pub fn spawn(mut command: Command, log: PathBuf) -> Arc<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&log).expect("create a log"));
        let mut child = command.spawn().expect("start the judge");
        let requests = Mutex::new(child.stdin.take().expect("piped"));
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        let process = Arc::new(Self { requests, waiting: waiting.clone(), next_id: AtomicU64::new(0), log });
        thread::spawn(move || deliver_replies(child, &waiting));
        process
    }

    /// Returns the result, or Java's exception.
    pub fn call(&self, mut request: Value) -> Result<Value, String> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        request["id"] = id.into();
        let (sender, receiver) = channel();
        self.waiting.lock().unwrap().as_mut().ok_or_else(|| self.ended())?.insert(id, sender);
        let line = format!("{request}\n");
        self.requests.lock().unwrap().write_all(line.as_bytes()).map_err(|_| self.ended())?;
        let mut reply = receiver.recv().map_err(|_| self.ended())?;
        match reply["error"].as_str() {
            Some(error) => Err(error.into()),
            None => Ok(reply["result"].take()),
        }
    }

    fn ended(&self) -> String {
        format!("its JVM has ended:\n{}", fs::read_to_string(&self.log).unwrap_or_default())
    }
}

fn deliver_replies(mut child: Child, waiting: &Waiting) {
    for line in BufReader::new(child.stdout.take().expect("piped")).lines().map_while(Result::ok) {
        // The JVM's own warnings also come on standard output.
        let Ok(reply) = serde_json::from_str::<Value>(&line) else { continue };
        if let Some(sender) = reply["id"].as_u64().and_then(|id| waiting.lock().unwrap().as_mut()?.remove(&id)) {
            let _ = sender.send(reply);
        }
    }
    *waiting.lock().unwrap() = None;
    let _ = child.wait();
}
