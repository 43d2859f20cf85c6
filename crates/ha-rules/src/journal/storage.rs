//! The directory as a whole: its `VERSION`, formatting, upgrades and rollbacks.

use std::io;

use metadata::edits::Layout;
use metadata::{Storage, escaped};

use super::recovery::PAXOS;
use super::{Disk, Error, Journal, PROMISED, Result, WRITER, disk};

const VERSION: &str = "current/VERSION";
/// What the last format took away. Java deletes that.
const BEFORE_FORMAT: &str = "current.before-format";

impl<D: Disk> Journal<D> {
    /// Each step of an upgrade leaves a `*.tmp` directory until it is complete.
    pub(super) fn recover_directories(&self) -> io::Result<Option<Storage>> {
        let top = self.disk.list("")?.unwrap_or_default();
        let (has, has_version) = (|name: &str| top.iter().any(|it| it == name), self.disk.open(VERSION)?.is_some());
        let begun = Vec::from_iter(["previous.tmp", "removed.tmp", "finalized.tmp"].into_iter().filter(|it| has(it)));
        match (&begun[..], has_version, has("previous")) {
            ([], true, _) | ([], false, false) => {}
            (["previous.tmp"], true, false) => disk::rename(&self.disk, "previous.tmp", "previous")?,
            ([dir @ "previous.tmp"], false, false) | ([dir @ "removed.tmp"], false, true) => {
                self.disk.remove("current")?;
                disk::rename(&self.disk, dir, "current")?;
            }
            ([dir @ ("removed.tmp" | "finalized.tmp")], true, false) => self.disk.remove(dir)?,
            _ => {
                return Err(disk::invalid(
                    "the directory",
                    "is in no state that an upgrade leaves; give this node a peer's",
                ));
            }
        }
        self.read_version(VERSION)
    }

    fn read_version(&self, path: &str) -> io::Result<Option<Storage>> {
        let unreadable =
            || disk::invalid(path, "is not a JournalNode's, or is damaged; give this node a peer's whole `current`");
        let parse = |bytes: Vec<u8>| parse_version(&String::from_utf8_lossy(&bytes)).ok_or_else(unreadable);
        disk::read_small(&self.disk, path)?.map(parse).transpose()
    }

    fn write_version(
        &self,
        Storage { layout: Layout(layout), namespace, cluster, ctime, .. }: &Storage,
    ) -> io::Result<()> {
        let (cluster, ctime) = (escaped(cluster), ctime.unwrap_or(0));
        let text = format!(
            "namespaceID={namespace}\nclusterID={cluster}\ncTime={ctime}\nstorageType=JOURNAL_NODE\nlayoutVersion={layout}\n"
        );
        disk::replace(&self.disk, VERSION, text.as_bytes())
    }

    pub fn check_file_system(&self, namespace: u32, cluster: &str) -> Result<()> {
        let own = self.storage()?;
        match (own.namespace, &*own.cluster) == (namespace, cluster) {
            true => Ok(()),
            false => Err(Error::Refused(format!(
                "this journal is of {own}, and the caller has namespaceId {namespace} and cluster {cluster:?}"
            ))),
        }
    }

    pub fn format(&mut self, storage: &Storage, may_replace: bool) -> Result<()> {
        if storage.namespace == 0 {
            return Err(Error::Refused("the NameNode has no namespace yet".into()));
        }
        self.abandon_upgrade()?;
        if self.disk.list("current")?.is_some_and(|names| !names.is_empty()) {
            if !may_replace {
                return Err(Error::Refused("the journal is not empty; to format it all the same, add -force".into()));
            }
            self.disk.remove(BEFORE_FORMAT)?;
            disk::rename(&self.disk, "current", BEFORE_FORMAT)?;
        }
        self.disk.make_dir("current")?;
        self.write_version(storage)?;
        self.load()
    }

    /// The edits get a second name, so that a rollback finds them whatever is purged.
    pub fn begin_upgrade(&mut self) -> Result<()> {
        self.storage()?;
        self.abandon_upgrade()?;
        if self.disk.list("previous")?.is_some() {
            return Err(Error::Refused("the last upgrade is neither finalized nor rolled back".into()));
        }
        self.close_segment();
        self.write_committed(1)?;
        let (names, accepted) = (self.names()?, self.disk.list(PAXOS)?.unwrap_or_default());
        (self.is_upgrading, self.committed_file) = (true, None);
        disk::rename(&self.disk, "current", "previous.tmp")?;
        ["current", PAXOS].iter().try_for_each(|dir| self.disk.make_dir(dir))?;
        let edits = names.into_iter().filter(|name| name.starts_with("edits"));
        for name in edits.chain(accepted.iter().map(|name| format!("paxos/{name}"))) {
            self.disk.link(&format!("previous.tmp/{name}"), &format!("current/{name}"))?;
        }
        self.disk.sync_dir(PAXOS)?;
        self.write_epoch(PROMISED, self.at.promised)?;
        self.write_epoch(WRITER, self.at.writer)?;
        Ok(self.write_committed(0)?)
    }

    pub fn finish_upgrade(&mut self, layout: Layout, ctime: u64) -> Result<()> {
        let storage = Storage { layout, ctime: Some(ctime), ..self.storage()?.clone() };
        if !self.is_upgrading {
            return Err(Error::Refused("no upgrade has begun since this JournalNode started".into()));
        }
        self.disk.sync_dir("")?;
        self.write_version(&storage)?;
        self.load()
    }

    /// A NameNode that starts anew has given up on the upgrade that it began.
    pub(super) fn abandon_upgrade(&mut self) -> Result<()> {
        if self.is_upgrading { self.load() } else { Ok(()) }
    }

    pub fn finalize_upgrade(&mut self) -> Result<()> {
        self.storage()?;
        if self.disk.list("previous")?.is_some() {
            disk::rename(&self.disk, "previous", "finalized.tmp")?;
            self.disk.remove("finalized.tmp")?;
        }
        Ok(())
    }

    /// `namespace` is zero if the NameNode does not know it.
    pub fn can_roll_back(&self, namespace: u32, to: Layout) -> Result<bool> {
        let Some(previous) = self.read_version("previous/VERSION")? else { return Ok(false) };
        if previous.layout != to || ![0, previous.namespace].contains(&namespace) {
            let Layout(layout) = previous.layout;
            return Err(Error::Refused(format!(
                "a rollback leads to {previous} at layout {layout}; use that release of HDFS"
            )));
        }
        Ok(true)
    }

    /// Promises are kept across it.
    pub fn roll_back(&mut self) -> Result<()> {
        self.storage()?;
        if self.disk.list("previous")?.is_none() {
            return Ok(());
        }
        self.write_epoch(&PROMISED.replace("current", "previous"), self.at.promised)?;
        disk::rename(&self.disk, "current", "removed.tmp")?;
        disk::rename(&self.disk, "previous", "current")?;
        self.load()
    }
}

/// The file is one of Java's properties files.
fn parse_version(text: &str) -> Option<Storage> {
    let value = |key: &str| text.lines().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix('='));
    value("storageType").filter(|kind| *kind == "JOURNAL_NODE")?;
    Some(Storage {
        layout: Layout(value("layoutVersion")?.parse().ok()?),
        namespace: value("namespaceID")?.parse::<i64>().ok()? as u32,
        cluster: unescaped(value("clusterID")?)?,
        block_pool: String::new(),
        ctime: Some(value("cTime")?.parse().ok()?),
    })
}

fn unescaped(text: &str) -> Option<String> {
    let (mut letters, mut units) = (text.chars(), Vec::new());
    while let Some(letter) = letters.next() {
        match (letter == '\\').then(|| letters.next()).flatten() {
            Some('u') => units.push(u16::from_str_radix(&String::from_iter(letters.by_ref().take(4)), 16).ok()?),
            Some('t') => units.push(b'\t'.into()),
            quoted => units.extend(&*quoted.unwrap_or(letter).encode_utf16(&mut [0; 2])),
        }
    }
    String::from_utf16(&units).ok()
}
