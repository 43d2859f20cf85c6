//! Apache Flume: its RPC client and its log4j appender in one JVM, and agents.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::child::OwnedChild;
use crate::cluster::Site;
use crate::judge::JudgeProcess;
use crate::jvm::{Jvm, Tuning};
use crate::ports::Ports;
use crate::sandbox::Sandbox;
use crate::setup::{Hadoop, flume};

pub struct Flume {
    clients: Arc<JudgeProcess>,
    tuning: Tuning,
    _sandbox: Sandbox,
}

/// How events are sent. A body is its number in ten digits, a space and filler.
#[derive(Clone)]
pub struct Sending {
    /// With 1, each goes by `append`.
    pub batch: u32,
    pub connections: u32,
    pub bytes: u32,
    /// `timestamp` is the time of sending, unless it is here.
    pub headers: BTreeMap<&'static str, String>,
    /// The client's own settings, such as `compression-type`.
    pub client: BTreeMap<&'static str, String>,
}

pub struct FlumeAgent {
    /// What stood for `{port}` in its properties.
    pub port: u16,
    process: OwnedChild,
    log: PathBuf,
    _ports: Ports,
    _sandbox: Sandbox,
}

impl Default for Sending {
    fn default() -> Sending {
        Sending { batch: 100, connections: 1, bytes: 200, headers: BTreeMap::new(), client: BTreeMap::new() }
    }
}

fn jvm(sandbox: &Sandbox, tuning: Tuning) -> Jvm {
    let libraries = format!("{}:{}", flume::client_classes().display(), flume::classpath());
    Jvm::new(sandbox, Hadoop::default(), tuning, None).with_libraries(libraries)
}

impl Flume {
    pub fn start(tuning: Tuning) -> Flume {
        let sandbox = Sandbox::create();
        let command = jvm(&sandbox, tuning).command(&sandbox, "ERROR", "flume.FlumeClients");
        Flume {
            clients: JudgeProcess::spawn(command, sandbox.mkdir("logs").join("flume.log")),
            tuning,
            _sandbox: sandbox,
        }
    }

    /// Each connection ends at its first failure, and repeats nothing. Returns the batches that were acknowledged.
    pub fn send(&self, address: &str, numbers: Range<u64>, sending: &Sending) -> Vec<Range<u64>> {
        let Sending { batch, connections, bytes, headers, client } = sending;
        let batches: Vec<[u64; 2]> = self.call(json!({
            "op": "send", "address": address, "first": numbers.start, "end": numbers.end, "batch": batch,
            "connections": connections, "bytes": bytes, "headers": headers, "client": client,
        }));
        batches.into_iter().map(|[first, end]| first..end).collect()
    }

    #[track_caller]
    pub fn send_all(&self, address: &str, numbers: Range<u64>, sending: &Sending) {
        let acknowledged: u64 = self.send(address, numbers.clone(), sending).iter().map(|it| it.end - it.start).sum();
        assert_eq!(acknowledged, numbers.end - numbers.start, "not all events were acknowledged");
    }

    /// Through log4j, until the first failure. Returns those that were acknowledged.
    pub fn log(&self, address: &str, numbers: Range<u64>) -> Range<u64> {
        numbers.start..self.call(json!({ "op": "log", "address": address, "first": numbers.start, "end": numbers.end }))
    }

    /// A local file's events, each with its `headers` and `body`.
    pub fn read_avro(&self, file: &Path) -> Vec<Value> {
        self.call(json!({ "op": "read_avro", "file": file }))
    }

    /// `properties` has a `KEY = VALUE` on each line, without the agent's name. `{dir}` stands for a directory of its own.
    pub fn agent(&self, properties: &str, hadoop: &[(&str, String)]) -> FlumeAgent {
        let (sandbox, mut ports) = (Sandbox::create(), Ports::claim());
        let port = ports.take().port();
        let properties =
            properties.replace("{port}", &port.to_string()).replace("{dir}", &sandbox.path().to_string_lossy());
        let file = sandbox.write(
            "flume.properties",
            String::from_iter(properties.lines().map(|it| format!("agent.{}\n", it.trim()))),
        );
        let mut site = Site::default();
        hadoop.iter().for_each(|(name, value)| site.set(name, value));
        site.write_whole(&sandbox, "conf/hdfs-site.xml");
        let mut command = jvm(&sandbox, self.tuning).command(&sandbox, "WARN", "org.apache.flume.node.Application");
        let log = sandbox.mkdir("logs").join("agent.log");
        command
            .args(["--no-reload-conf", "-n", "agent", "-f"])
            .arg(file)
            .stderr(File::create(&log).expect("create a log"));
        FlumeAgent { port, process: OwnedChild::spawn(&mut command), log, _ports: ports, _sandbox: sandbox }
    }

    #[track_caller]
    fn call<T: DeserializeOwned>(&self, request: Value) -> T {
        let result = self.clients.call(request).unwrap_or_else(|error| panic!("Flume's client failed: {error}"));
        serde_json::from_value(result).expect("the answer has the expected form")
    }
}

impl FlumeAgent {
    pub fn pid(&self) -> u32 {
        self.process.id()
    }
}

impl Drop for FlumeAgent {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the Flume agent's log:\n{}", fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}
