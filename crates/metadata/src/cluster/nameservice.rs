//! The NameNodes and JournalNodes of one file system, and what they have now.

use std::ops::RangeInclusive;
use std::time::Duration;

use reqwest::Url;
use tokio::time::sleep;

use super::gather::{gather, together};
use crate::calls::{Listed, Server, Version};
use crate::locate::Journal;
use crate::log::Source;
use crate::{Download, Error, ErrorKind, Fetch, Log, Result, Storage, Web, image_name};

/// For an edit that the active NameNode has made to reach the journal.
const TIME_TO_SYNC: Duration = Duration::from_millis(100);

/// One NameNode of Hadoop 2 or 3, or several with HA.
pub struct Nameservice {
    pub(super) name: Option<String>,
    pub(super) web: Web,
    pub(super) namenodes: Vec<(Url, Server)>,
    pub(super) journal: Option<(Journal, Vec<Server>)>,
}

pub struct Survey {
    pub storage: Storage,
    pub release: String,
    /// Those that answered: the newest image first, and a standby before the active one.
    pub namenodes: Vec<NameNode>,
    /// Why the others did not, JournalNodes among them.
    pub silent: Vec<Error>,
    pub log: Log,
    /// Why edits that were made before the survey cannot be had.
    pub lacks: Option<String>,
}

pub struct NameNode {
    pub url: Url,
    pub image: u64,
    index: usize,
    storage: Storage,
    release: String,
    edit: u64,
    /// Only an active one lists any.
    segments: Option<Vec<Listed>>,
}

impl Nameservice {
    pub fn is_ha(&self) -> bool {
        self.namenodes.len() > 1
    }

    pub fn has_journalnodes(&self) -> bool {
        self.journal.is_some()
    }

    /// The URLs that its files go by.
    pub fn hdfs_urls(&self) -> Vec<String> {
        let spellings = |(web, server): &(Url, Server)| {
            [server.address.to_string(), format!("{}:{}", web.host_str().unwrap_or_default(), server.address.port)]
        };
        let addresses = self.namenodes.iter().flat_map(spellings);
        addresses.chain(self.name.clone()).map(|authority| format!("hdfs://{authority}")).collect()
    }

    /// If it `may_roll` and edits are out of reach in the open segment, it has the active NameNode close that.
    pub async fn survey(&self, may_roll: bool) -> Result<Survey> {
        let asked = (0..self.namenodes.len()).map(|index| self.ask(index));
        let (mut namenodes, mut silent) = gather(asked, |all| all.iter().any(|it| it.segments.is_some())).await;
        let newest = namenodes.iter().find(|it| it.segments.is_some()).map_or(u64::MAX, |active| active.edit);
        silent.extend(namenodes.extract_if(.., |it| it.segments.is_none() && it.image > newest).map(|stale| {
            let cause = "its image is beyond the active NameNode's edits, so it has another history; run `hdfs namenode \
                         -bootstrapStandby` there";
            ErrorKind::Other.saying(cause).about(stale.url.authority())
        }));
        namenodes.sort_by_key(|it| (std::cmp::Reverse(it.image), it.segments.is_some()));
        let active = namenodes.iter().find(|it| it.segments.is_some());
        let Some(chief) = active.or(namenodes.first().filter(|_| self.has_journalnodes())) else {
            return Err(together(silent, "no NameNode is active; make one so"));
        };
        if let Some(other) = namenodes.iter().find(|it| !it.storage.is_of_the_same_file_system(&chief.storage)) {
            let [one, other] = [chief, other].map(|it| format!("{} has {}", it.url.authority(), it.storage));
            return Err(ErrorKind::Invalid.saying(format_args!("{one}, and {other}; check the NameNodes' addresses")));
        }
        let (goal, image) = (namenodes.iter().map(|it| it.edit).max().unwrap_or(0), namenodes[0].image);
        // A dead NameNode may have acknowledged whatever any JournalNode has.
        let goal_for = |log: &Log| if active.is_some() { goal } else { goal.max(log.reach) };
        // What follows a closed segment only begins the next.
        let is_behind = |log: &Log| goal_for(log) > log.end().max(image) + u64::from(!log.has_an_open_segment());
        let (mut log, mut failed) = self.log(chief, chief.segments.clone()).await?;
        if is_behind(&log) && self.has_journalnodes() {
            sleep(TIME_TO_SYNC).await;
            (log, failed) = self.log(chief, None).await?;
        }
        let mut why = "no majority of the JournalNodes is seen to have them".to_owned();
        if let Some(active) = active.filter(|_| may_roll && is_behind(&log)) {
            let server = &self.namenodes[active.index].1;
            match server.roll().await {
                Ok(()) => (log, failed) = self.log(chief, server.own_segments().await?).await?,
                Err(error) if error.kind == ErrorKind::Other => {
                    why = format!("their segment cannot be closed: {error}")
                }
                Err(error) => return Err(error),
            }
        }
        let (first_lacking, goal) = (log.end().max(image) + 1, goal_for(&log));
        let lacks =
            is_behind(&log).then(|| format!("transactions {first_lacking} to {goal} are not in it, since {why}"));
        let (storage, release) = (chief.storage.clone(), chief.release.clone());
        silent.extend(failed);
        Ok(Survey { storage, release, namenodes, silent, log: Log { reach: log.reach.max(goal), ..log }, lacks })
    }

    async fn ask(&self, index: usize) -> Result<NameNode> {
        let (url, server) = &self.namenodes[index];
        let (Version { storage, release, may_be_active }, image) =
            (server.version().await?, server.newest_image().await?);
        // In this order, so that the segments reach as far as the other two, if they can.
        let (edit, segments) =
            (server.newest_edit().await?, if may_be_active { server.own_segments().await? } else { None });
        Ok(NameNode { url: url.clone(), image, index, storage, release, edit, segments })
    }

    /// With HA a NameNode has only what it wrote itself, unless the shared edits are a directory.
    async fn log(&self, namenode: &NameNode, own: Option<Vec<Listed>>) -> Result<(Log, Vec<Error>)> {
        let own = || (Log::of(&[(Source::NameNode(namenode.url.clone()), own.unwrap_or_default())], 1), Vec::new());
        Ok(self.journal().await?.unwrap_or_else(own))
    }

    /// Also returns why some JournalNodes did not answer. Nothing if there are none.
    pub async fn journal(&self) -> Result<Option<(Log, Vec<Error>)>> {
        let Some((journal, nodes)) = &self.journal else { return Ok(None) };
        let majority = nodes.len() / 2 + 1;
        let (mut manifests, mut silent) = (Vec::from_iter(nodes.iter().map(|node| (node, Vec::new()))), Vec::new());
        // One that has missed the end of a segment cannot list that and later ones together, for as long as it keeps it.
        let (mut since, mut sources) = (None, Vec::new());
        for _ in 0..2 {
            let asked = Vec::from_iter(manifests.into_iter().map(|(node, known)| more_of(node, journal, since, known)));
            let (answers, errors) = gather(asked.into_iter(), |all| all.len() >= majority).await;
            silent.extend(errors);
            if answers.len() < majority {
                return Err(together(silent, "there are none").about("most of the JournalNodes do not answer"));
            }
            (sources, manifests) = answers.into_iter().unzip();
            since = Some(manifests.iter().flat_map(|(_, all)| all).map(|it| it.end + 1).max().unwrap_or(1));
        }
        let manifests = Vec::from_iter(sources.into_iter().zip(manifests).map(|(source, (_, all))| (source, all)));
        Ok(Some((Log::of(&manifests, majority), silent)))
    }

    pub fn edits(&self, storage: &Storage, log: &Log, txids: RangeInclusive<u64>) -> Fetch {
        Fetch::new(&self.web, storage, log, txids)
    }

    /// Also returns the MD5 that the NameNode took as it wrote the image.
    pub async fn image(&self, namenode: &NameNode) -> Result<(Download, String)> {
        let name = image_name(namenode.image);
        // `txid=latest` fails while the newest image is the one that a rolling upgrade can go back to.
        let download = self.web.transfer(&namenode.url, &format!("getimage=1&txid={}", namenode.image), &name).await?;
        let sent = download.header("X-Image-Edits-Name").filter(|sent| sent.replace("_rollback", "") == name);
        let (kind, cause) = match (sent, download.header("X-MD5-Digest")) {
            (Some(_), Some(md5)) => {
                let md5 = md5.to_owned();
                return Ok((download, md5));
            }
            (Some(_), _) => (ErrorKind::Damaged, "it has no .md5 file there; run `hdfs dfsadmin -saveNamespace`"),
            (None, _) => (ErrorKind::Other, "the answer is no image; check the address, and any proxy on the way"),
        };
        Err(kind.saying(cause).about(&download.about))
    }
}

async fn more_of<'a>(
    node: &'a Server,
    journal: &Journal,
    since: Option<u64>,
    known: Vec<Listed>,
) -> Result<(Source, (&'a Server, Vec<Listed>))> {
    let (source, more) = node.journal(journal, since).await?;
    Ok((source, (node, [known, more].concat())))
}
