//! The JournalNode: its settings, its journals, and what it listens on.

mod disk;
mod hosted;
pub(crate) mod messages;
mod peers;
mod ports;
mod report;
mod service;
mod web;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use ha_rules::journal::Options;
use hadoop::access::Account;
use hadoop::rpc::serve::{self, Gate};
use hadoop::{Address, Config};
use parking_lot::Mutex;
use reqwest::Url;
use store::Result;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use self::disk::LocalDisk;
use self::hosted::Hosted;
use self::ports::Ports;
use crate::nameservice::{SharedEdits, views};
use crate::{failed, invalid, listen};

const EDITS_DIR: &str = "dfs.journalnode.edits.dir";

struct Node {
    config: Config,
    account: Account,
    options: Options,
    dir_mode: u32,
    /// What the NameNodes' settings say of each journal.
    configured: BTreeMap<String, Configured>,
    journals: Mutex<BTreeMap<String, Arc<Hosted>>>,
    web_url: Url,
    runtime: Handle,
    /// Takes the reason to stop.
    alarm: mpsc::UnboundedSender<String>,
}

struct Configured {
    nameservice: Option<String>,
    nodes: Vec<Address>,
}

pub struct Running {
    pub address: Address,
    pub web_url: Url,
    node: Arc<Node>,
    alarm: mpsc::UnboundedReceiver<String>,
}

/// Opens the journals that the configuration names, and serves.
pub fn start(config: Config) -> Result<Running> {
    let (named, address) = own_address(&config, "rpc", 8485)?;
    let (listener, ports) = (listen(&address, "dfs.journalnode.rpc-address")?, Ports::bind(&config)?);
    let account = Account::log_in("dfs.journalnode", &named.host, &config)?;
    let tails = config.flag("dfs.ha.tail-edits.in-progress")?.unwrap_or(false);
    let recent = config.size("dfs.journalnode.edit-cache-size.bytes")?.unwrap_or(2 << 20) as usize;
    let dir_mode =
        config.read(&format!("{EDITS_DIR}.perm"), "a mode in octal", |it| u32::from_str_radix(it, 8).ok())?;
    let (sender, alarm) = mpsc::unbounded_channel();
    let node = Arc::new(Node {
        account,
        options: Options { filling: 1 << 20, recent: tails.then_some(recent) },
        dir_mode: dir_mode.unwrap_or(0o700),
        configured: configured_journals(&config)?,
        journals: Mutex::default(),
        web_url: ports.url.clone(),
        runtime: Handle::current(),
        alarm: sender,
        config,
    });
    let has_a_directory = |key: &str| node.config.get(key).is_ok_and(|it| it.is_some());
    if has_a_directory(EDITS_DIR) || node.config.keys_with_prefix(EDITS_DIR).all(|key| key.ends_with(".perm")) {
        node.directory(None)?;
    }
    // With a directory for each nameservice, one that has none is not served here.
    let is_served = |it: &Configured| {
        has_a_directory(EDITS_DIR) || it.nameservice.iter().any(|it| has_a_directory(&format!("{EDITS_DIR}.{it}")))
    };
    for (name, _) in node.configured.iter().filter(|(_, it)| is_served(it)) {
        node.journal(name, None, false)?;
    }
    ports.serve(web::router(&node)?);
    peers::keep_in_sync(&node)?;
    let gate = Gate::new(&service::OFFERS, &node.account, &node.config)?;
    serve::start(listener, gate, node.clone()).map_err(failed)?;
    Ok(Running { address, web_url: node.web_url.clone(), node, alarm })
}

impl Running {
    /// Fails as soon as a disk has.
    pub async fn until(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        tokio::select! {
            Some(cause) = self.alarm.recv() => Err(failed(format_args!("{cause}; stopping, since what is on the disk is unknown"))),
            () = stop => {
                self.node.hosted().iter().for_each(|hosted| hosted.close());
                Ok(())
            }
        }
    }
}

/// As others know it, and as it is bound. `kind` is `rpc`, `http` or `https`.
fn own_address(config: &Config, kind: &str, port: u16) -> Result<(Address, Address)> {
    let text = config.get(&format!("dfs.journalnode.{kind}-address"))?.unwrap_or_else(|| "0.0.0.0".into());
    let named = text.strip_suffix(":0").map_or_else(|| Address::parse(&text, port), |host| Address::parse(host, 0))?;
    let host = config.get(&format!("dfs.journalnode.{kind}-bind-host"))?.unwrap_or_else(|| named.host.clone());
    Ok((named.clone(), Address { host, ..named }))
}

fn configured_journals(config: &Config) -> Result<BTreeMap<String, Configured>> {
    let mut sources = vec![(None, config.clone())];
    for nameservice in config.list("dfs.nameservices")? {
        sources.extend(views(config, &nameservice)?.into_iter().map(|(_, view)| (Some(nameservice.clone()), view)));
    }
    let mut journals = BTreeMap::<_, Configured>::new();
    for (nameservice, view) in sources {
        let Some(SharedEdits::Quorum { journal, nodes }) = SharedEdits::read(&view)? else { continue };
        // Under the plain key a journal seems to be every nameservice's, so the one of its own name is preferred.
        if journals.get(&journal).is_none_or(|it| it.nameservice.is_none() || nameservice.as_ref() == Some(&journal)) {
            journals.insert(journal, Configured { nameservice, nodes });
        }
    }
    Ok(journals)
}

impl Node {
    fn nameservice_of(&self, journal: &str) -> Option<&str> {
        self.configured.get(journal)?.nameservice.as_deref()
    }

    fn directory(&self, nameservice: Option<&str>) -> Result<PathBuf> {
        let own = nameservice.map_or(Ok(None), |it| self.config.get(&format!("{EDITS_DIR}.{it}")))?;
        let dir = own.or(self.config.get(EDITS_DIR)?).map(PathBuf::from).filter(|dir| dir.is_absolute());
        dir.ok_or_else(|| {
            invalid(format_args!("{EDITS_DIR} is no absolute path; set it, since Java's default is under /tmp"))
        })
    }

    /// Nothing if it has no directory.
    fn journal(&self, name: &str, nameservice: Option<&str>, makes: bool) -> Result<Option<Arc<Hosted>>> {
        let mut journals = self.journals.lock();
        if let Some(hosted) = journals.get(name) {
            return Ok(Some(hosted.clone()));
        } else if name.is_empty() || name.contains(['/', '\0']) || name.starts_with('.') {
            return Err(invalid(format_args!("bad journal id: {name:?}")));
        }
        let root = self.directory(nameservice.or(self.nameservice_of(name)))?.join(name);
        let disk = LocalDisk { root, mode: self.dir_mode };
        if makes {
            disk.make_root().map_err(failed)?;
        } else if !disk.root.try_exists().map_err(|cause| failed(cause).at(disk.root.display()))? {
            return Ok(None);
        }
        let hosted = Arc::new(Hosted::open(name, disk, self.options, self.alarm.clone())?);
        if !self.configured.contains_key(name) {
            tracing::warn!(
                "{name} is in no dfs.namenode.shared.edits.dir here, so its peers are unknown and no hole is filled"
            );
        }
        journals.insert(name.into(), hosted.clone());
        Ok(Some(hosted))
    }

    fn hosted(&self) -> Vec<Arc<Hosted>> {
        self.journals.lock().values().cloned().collect()
    }
}
