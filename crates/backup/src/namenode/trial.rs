//! Has this host's Hadoop load a name directory.
//!
//! The NameNode gets a configuration of its own, which names nothing but that directory and two free ports on loopback.
//! So no DataNode finds it, and it knows of no JournalNode or ZooKeeper. It is stopped as soon as it has loaded.

use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, io};

use copy::CancellationToken;
use hadoop::{Config, Identity};
use metadata::Web;
use store::{Error, ErrorKind, Result};
use tokio::process::Command;

use super::{Held, translate};
use crate::run_command;

const LONGEST: Duration = Duration::from_secs(6 * 3600);
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// For each byte of the image and the edits.
const HEAP: u64 = 8;
const COMPRESSION: u64 = 4;
const LEAST_HEAP_MIB: u64 = 512;
/// Any other may carry the cluster's options, ports or credentials.
const VARIABLES: [&str; 6] = ["PATH", "LANG", "JAVA_HOME", "HADOOP_HOME", "HADOOP_PREFIX", "HADOOP_LIBEXEC_DIR"];
const NOT_ITS_FAULT: [(&str, &str); 5] = [
    ("old layout version", "is of a later release"),
    ("IncorrectVersionException", "is of an earlier release"),
    ("JAVA_HOME", "finds no Java"),
    ("Could not find or load main class", "has no NameNode"),
    ("OutOfMemoryError", "needs more memory than this host can spare"),
];
/// Only the way to Java is taken from the cluster's own file.
const ENVIRONMENT: &str = r#"JAVA_HOME=${JAVA_HOME:-$(. "$HOWDAH_HADOOP_ENV" >/dev/null 2>&1; echo "$JAVA_HOME")}
export JAVA_HOME
"#;
const LOGGING: &str = "log4j.rootLogger=ERROR,own
log4j.appender.own=org.apache.log4j.ConsoleAppender
log4j.appender.own.target=System.err
log4j.appender.own.layout=org.apache.log4j.PatternLayout
log4j.appender.own.layout.ConversionPattern=%m%n
";

pub enum Trial {
    /// With so many files and directories, in so long.
    Loaded(u64, Duration),
    /// The NameNode's last words.
    Failed(Error),
    NotMade(String),
}

/// `home` has the directory `name`, which is of this size.
pub(super) async fn run(home: &Path, held: &Held, bytes: u64, interrupt: &CancellationToken) -> Result<Trial> {
    let name = if held.has_txids() { "hdfs" } else { "hadoop" };
    let Some(program) = installed(name) else {
        return Ok(Trial::NotMade(format!("there is no `{name}` in $HADOOP_HOME/bin or on PATH")));
    };
    // This may be the host of a NameNode that is in service.
    let (least, spare) = (LEAST_HEAP_MIB.max((bytes * HEAP) >> 20), free_mib().map_or(u64::MAX, |free| free / 2));
    if spare < least {
        return Ok(Trial::NotMade(format!(
            "it needs {least} MiB of memory or more, and that is over half of what is free"
        )));
    }
    let heap = spare.min(least * COMPRESSION);
    let web = configure(home).map_err(|error| Error::new(ErrorKind::Other, error).at(home.display()))?;
    let mut command = Command::new(&program);
    command.arg("--config").arg(home.join("conf")).arg("namenode").current_dir(home).env_clear();
    command.envs(env::vars_os().filter(|(name, _)| VARIABLES.iter().any(|kept| name == kept)));
    let own = Config::from_env().ok().and_then(|config| config.beside(Path::new("hadoop-env.sh")));
    command.env("HOWDAH_HADOOP_ENV", own.unwrap_or("/dev/null".into())).env("HADOOP_HEAPSIZE", heap.to_string());
    // Hadoop 3 reads ~/.hadoop-env last, and that could lead it back to the cluster's configuration.
    command.env("HOME", home).env("HADOOP_LOG_DIR", home.join("logs")).env("HADOOP_PID_DIR", home.join("logs"));
    let (stop, began) = (interrupt.child_token(), Instant::now());
    let running =
        async { (run_command(command, (LONGEST, "see whether it is hung"), Some(&stop)).await, stop.cancel()).0 };
    let loading = async { (stop.run_until_cancelled(await_loading(web)).await, began.elapsed(), stop.cancel()) };
    Ok(match tokio::join!(running, loading) {
        (_, (Some(files), took, ())) => Trial::Loaded(files?, took),
        _ if interrupt.is_cancelled() => return Err(Error::interrupted()),
        (Err(error), _) if let Some((_, why)) = NOT_ITS_FAULT.iter().find(|(words, _)| error.cause.contains(words)) => {
            Trial::NotMade(format!("{} {why}", program.display()))
        }
        (ended, _) => {
            let error =
                ended.err().unwrap_or_else(|| Error::new(ErrorKind::Other, "it ended before it had loaded anything"));
            Trial::Failed(error.at(format_args!("{} namenode", program.display())))
        }
    })
}

fn installed(name: &str) -> Option<PathBuf> {
    let (home, path) =
        (env::var_os("HADOOP_HOME").map(|it| Path::new(&it).join("bin")), env::var_os("PATH").unwrap_or_default());
    let directories = home.into_iter().chain(env::split_paths(&path)).filter(|it| it.is_absolute());
    directories.map(|directory| directory.join(name)).find(|program| program.is_file())
}

fn free_mib() -> Option<u64> {
    let all = fs::read_to_string("/proc/meminfo").ok()?;
    let kib = all.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?.trim().strip_suffix(" kB")?;
    kib.parse().ok().map(|kib: u64| kib >> 10)
}

/// Returns the address of the web port. Where a key has had two names, both are set.
fn configure(home: &Path) -> io::Result<SocketAddr> {
    let listeners = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
    let (rpc, web) = (listeners[0].local_addr()?, listeners[1].local_addr()?);
    let never = i32::MAX.to_string();
    let properties = [
        (&["fs.defaultFS", "fs.default.name"][..], format!("hdfs://{rpc}")),
        (&["dfs.namenode.http-address", "dfs.http.address"], web.to_string()),
        // Relative to where it runs, since Hadoop would take a comma or a space in a path for something else.
        (&["dfs.namenode.name.dir", "dfs.name.dir"], "name".into()),
        (&["hadoop.tmp.dir"], "tmp".into()),
        (&["dfs.namenode.safemode.threshold-pct", "dfs.safemode.threshold.pct"], "1.1".into()),
        (&["dfs.namenode.checkpoint.period", "dfs.namenode.checkpoint.txns"], never),
        (&["dfs.namenode.acls.enabled"], "true".into()),
        // In the moment before it is stopped, no other user of this host gets the image from it.
        (&["dfs.image.transfer.bandwidthPerSec", "dfs.image.transfer-bootstrap-standby.bandwidthPerSec"], "1".into()),
    ];
    let property = |key, value| format!("<property><name>{key}</name><value>{value}</value></property>\n");
    let site =
        String::from_iter(properties.iter().flat_map(|(keys, value)| keys.iter().map(move |key| property(key, value))));
    let (conf, site) = (home.join("conf"), format!("<configuration>\n{site}</configuration>\n"));
    fs::create_dir(&conf).and_then(|()| fs::create_dir(home.join("logs")))?;
    let files = [
        ("core-site.xml", &*site),
        ("hdfs-site.xml", &site),
        ("hadoop-env.sh", ENVIRONMENT),
        ("log4j.properties", LOGGING),
    ];
    files.iter().try_for_each(|(name, text)| fs::write(conf.join(name), text)).map(|()| web)
}

async fn await_loading(address: SocketAddr) -> Result<u64> {
    let web = Web::new(&Identity::simple("howdah"), &Config::default()).map_err(translate)?;
    loop {
        if let Ok(Some(files)) = web.files_and_directories(address).await {
            return Ok(files);
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}
