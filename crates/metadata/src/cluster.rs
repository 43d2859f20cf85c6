//! The NameNodes and JournalNodes of one file system, and what they have now.

use std::ops::RangeInclusive;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hadoop::{Config, Identity};
use reqwest::Url;
use tokio::time::{Instant, sleep, timeout_at};

use crate::calls::{JOURNALNODE, Listed, NAMENODE, Server, Version};
use crate::edits::Reader;
use crate::fetch::Incoming;
use crate::image::Image;
use crate::locate::{self, Journal, Servers};
use crate::log::Source;
use crate::old_rpc::OldRpc;
use crate::{Download, Error, ErrorKind, Fetch, Log, Result, Storage, Web, image_name, web};

/// Once enough servers have answered, the others have this long.
const GRACE: Duration = Duration::from_secs(1);
/// For an edit that the active NameNode has made to reach the journal.
const TIME_TO_SYNC: Duration = Duration::from_millis(100);

pub enum Cluster {
    Hadoop1(Hadoop1),
    Later(Nameservice),
}

pub struct Hadoop1 {
    web: Web,
    url: Url,
    /// Nothing if it is secure.
    rpc: Option<OldRpc>,
}

/// One NameNode of Hadoop 2 or 3, or several with HA.
pub struct Nameservice {
    name: Option<String>,
    web: Web,
    namenodes: Vec<(Url, Server)>,
    journal: Option<(Journal, Vec<Server>)>,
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

impl Cluster {
    /// `name` is from [`crate::name_of`].
    pub async fn find(name: &str, config: &Config, identity: &Identity) -> Result<Cluster> {
        let (web, server) =
            (Web::new(identity, config)?, |service, address| Server::new(service, address, identity, config));
        Ok(match locate::servers(name, config, &web).await? {
            Servers::Hadoop1(url, rpc) => {
                let rpc =
                    rpc.filter(|_| !identity.is_secure()).map(|it| OldRpc::new(it, identity, config)).transpose()?;
                Cluster::Hadoop1(Hadoop1 { web, url, rpc })
            }
            Servers::Later { name, namenodes, journal } => {
                let namenodes = namenodes.into_iter().map(|(url, rpc)| Ok((url, server(NAMENODE, rpc)?)));
                let nodes = journal.iter().flat_map(|it| &it.nodes).map(|node| server(JOURNALNODE, node.clone()));
                let nodes = nodes.collect::<Result<_>>()?;
                let (namenodes, journal) = (namenodes.collect::<Result<_>>()?, journal.map(|it| (it, nodes)));
                Cluster::Later(Nameservice { name, web, namenodes, journal })
            }
        })
    }
}

impl Hadoop1 {
    pub async fn image(&self) -> Result<Download> {
        self.web.get(&web::at(&self.url, "getimage", "getimage=1"), "the image").await
    }

    pub async fn edits(&self) -> Result<Incoming> {
        let download = self.web.get(&web::at(&self.url, "getimage", "getedit=1"), "the edits").await?;
        Ok(Incoming::new(download, Reader::new(1, None)))
    }

    /// The NameNode does not answer this while it puts a checkpoint in place, unless it is secure and is not asked.
    pub async fn storage(&self, image: &Image) -> Result<Storage> {
        let (layout, namespace) = (image.layout, image.namespace.unwrap_or_default());
        if !layout.is_of_hadoop1() {
            let cause = "it does not show its configuration at /conf; name it by its nameservice";
            return Err(ErrorKind::Invalid.saying(cause).about(self.url.authority()));
        }
        let before_ctime = [layout.0.to_be_bytes(), namespace.to_be_bytes()].concat();
        let ctime = match &self.rpc {
            Some(rpc) => Some(rpc.ask_hadoop_1("DatanodeProtocol", "versionRequest", &before_ctime).await?),
            None => None,
        };
        Ok(Storage { layout, namespace, cluster: String::new(), block_pool: String::new(), ctime })
    }

    /// Of the file that new edits go to. During a checkpoint that is not the one that it serves.
    pub async fn length_of_the_open_log(&self) -> Result<Option<u64>> {
        let Some(rpc) = &self.rpc else { return Ok(None) };
        rpc.ask_hadoop_1("NamenodeProtocol", "getEditLogSize", b"long").await.map(Some)
    }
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

/// The answers, and why there are no more. A server that is hung holds this up only until `enough` others have answered.
async fn gather<T>(
    asked: impl Iterator<Item = impl Future<Output = Result<T>>>,
    enough: impl Fn(&[T]) -> bool,
) -> (Vec<T>, Vec<Error>) {
    let (mut asked, mut answers, mut errors, mut deadline) = (FuturesUnordered::from_iter(asked), vec![], vec![], None);
    loop {
        let next = match deadline {
            Some(deadline) => timeout_at(deadline, asked.next()).await,
            None => Ok(asked.next().await),
        };
        match next {
            Ok(Some(Ok(answer))) => answers.push(answer),
            Ok(Some(Err(error))) => errors.push(error),
            Ok(None) | Err(_) => break,
        }
        deadline = deadline.or_else(|| enough(&answers).then(|| Instant::now() + GRACE));
    }
    let late = ErrorKind::Unreachable.saying("a server is slow to answer; check that none is hung");
    errors.extend(std::iter::repeat_n(late, asked.len()));
    (answers, errors)
}

/// A refusal tells more than a server that is down.
fn together(mut errors: Vec<Error>, if_none: &str) -> Error {
    errors.sort_by_key(|error| (error.kind == ErrorKind::Unreachable, error.text.clone()));
    errors.dedup_by(|a, b| a.text == b.text);
    let text = Vec::from_iter(errors.iter().map(|error| error.text.as_str())).join("\n  ");
    errors.first().map_or(ErrorKind::Unreachable.saying(if_none), |first| first.kind.saying(text))
}
