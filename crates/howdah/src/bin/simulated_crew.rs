//! For `cargo xtask bench yarn-master`: a real master copies a made-up tree of 100,000 directories, each with as many files
//! as the argument says. Its workers are simulated by a second process, over real TLS. It prints the master's figures.

use std::error::Error;
use std::io::{Write, stdin};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use copy::spread::simulated::Tree;
use copy::{CancellationToken, Options};
use crew::{Crew, FULL_LOAD, Key, Post, Trade, Worker, Workshop};
use hadoop::{Config, Identity};
use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage, setrlimit};
use nix::sys::time::TimeValLike;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const WORKERS: usize = 1000;

struct MadeUp(usize);

/// Each process has one thread for its tasks, as howdah has on two cores.
#[tokio::main(worker_threads = 1)]
async fn main() -> Result<(), Box<dyn Error>> {
    getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most))?;
    match std::env::args().nth(1) {
        Some(files) => master(files.parse()?).await,
        None => workers(serde_json::from_reader(stdin())?).await,
    }
}

async fn master(files: usize) -> Result<(), Box<dyn Error>> {
    let (key, listener) = (Key::generate()?, TcpListener::bind("127.0.0.1:0").await?);
    let mut others = Command::new(std::env::current_exe()?).stdin(Stdio::piped()).spawn()?;
    let orders = serde_json::to_vec(&(&key, listener.local_addr()?.port(), files))?;
    others.stdin.take().ok_or("no pipe")?.write_all(&orders)?;
    let crew = Crew::new(WORKERS, Duration::from_secs(30), |line| eprintln!("{line}"));
    for _ in 0..WORKERS {
        let (crew, channel) = (crew.clone(), key.accept(listener.accept().await?.0).await?);
        tokio::spawn(async move { crew.employ(channel).await });
    }
    // The master makes the directories itself, and here must not wait for a disk.
    let scratch = tempfile::tempdir_in("/dev/shm")?;
    std::fs::create_dir(scratch.path().join("source"))?;
    let place = |name| {
        store::resolve(scratch.path().join(name).as_os_str(), &(Config::default(), Identity::simple("simulated")))
    };
    let (source, target, began) = (place("source")?, place("target")?, Instant::now());
    let options = Options { crew: Some(crew), skip_space_check: true, ..Options::default() };
    let report =
        tokio::spawn(
            async move { copy::run(source, target, options, Arc::default(), &CancellationToken::new()).await },
        )
        .await?;
    let (seconds, usage) = (began.elapsed().as_secs_f64(), getrusage(UsageWho::RUSAGE_SELF)?);
    others.kill().and_then(|()| others.wait())?;
    if !report.is_complete() {
        return Err(format!("the copy has failed: {:?}", report.error).into());
    }
    let (cpu, peak_mib) =
        ((usage.user_time() + usage.system_time()).num_milliseconds() as f64 / 1000.0, usage.max_rss() >> 10);
    println!(
        "{}",
        serde_json::json!({ "files": report.counts.copied.get(), "seconds": seconds, "cpu": cpu, "peak_mib": peak_mib })
    );
    Ok(())
}

async fn workers((key, port, files): (Key, u16, usize)) -> Result<(), Box<dyn Error>> {
    let mut working = JoinSet::new();
    for number in 0..WORKERS {
        let (name, host, log) =
            (format!("worker {number}"), format!("host {}", number / 4), tokio::sync::mpsc::unbounded_channel().1);
        let worker = Worker { name, host, capacity: FULL_LOAD, workshop: Arc::new(MadeUp(files)), log };
        working.spawn(worker.work(key.connect(TcpStream::connect(("127.0.0.1", port)).await?).await?));
    }
    Ok(working.join_all().await.into_iter().collect::<Result<(), _>>()?)
}

#[async_trait]
impl Workshop for MadeUp {
    async fn set_up(&self, _: &str, _: &[u8], _: Post) -> store::Result<Arc<dyn Trade>> {
        Ok(Arc::new(Tree { width: 10, depth: 5, files: self.0 }))
    }
}
