//! The calls that a NameNode and a JournalNode answer about their records.

use std::sync::OnceLock;

use hadoop::{Address, Config, Identity, rpc};
use prost::Message;
use reqwest::Url;

use crate::edits::Layout;
use crate::log::Source;
use crate::old_rpc::{OldRpc, VERSIONS_OF_HADOOP_2_0};
use crate::{ErrorKind, Result, Storage, locate};

pub(crate) const NAMENODE: rpc::Service = rpc::Service {
    protocol: "org.apache.hadoop.hdfs.server.protocol.NamenodeProtocol",
    version: 1,
    principal_key: "dfs.namenode.kerberos.principal",
};

pub const JOURNALNODE: rpc::Service = rpc::Service {
    protocol: "org.apache.hadoop.hdfs.qjournal.protocol.QJournalProtocol",
    version: 1,
    principal_key: "dfs.journalnode.kerberos.principal",
};

/// One server, which is asked each thing once.
pub(crate) struct Server {
    pub address: Address,
    service: rpc::Service,
    client: rpc::Client,
    old: OldRpc,
    /// Of its RPC, once it has proved to be of Hadoop 2.0.
    old_version: OnceLock<u8>,
}

hadoop::messages! {
    Listed {
        1 start: u64 = (uint64, required),
        2 end: u64 = (uint64, required),
        3 is_open: bool = (bool),
    }
    TxId {
        1 txid: u64 = (uint64, required),
    }
    Manifest {
        1 segments: Vec<Listed> = (message, repeated),
    }
    ManifestReply {
        1 manifest: Manifest = (message, required),
        2 http_port: u32 = (uint32),
        3 url: String = (string),
    }
    JournalId {
        1 name: String = (string, required),
    }
    JournalRequest {
        1 journal: JournalId = (message, required),
        2 since: u64 = (uint64, required),
        4 with_the_open_segment: bool = (bool),
        5 nameservice: Option<String> = (string, optional),
    }
    VersionReply {
        1 namespace: Namespace = (message, required),
    }
    Namespace {
        3 block_pool: String = (string),
        4 storage: StorageFields = (message, required),
        5 release: String = (string),
        /// Zero for the active one, and before Hadoop 2.8 for any.
        7 state: i32 = (int32),
    }
    StorageFields {
        1 layout: u32 = (uint32),
        2 namespace: u32 = (uint32),
        3 cluster: String = (string),
        4 ctime: u64 = (uint64),
    }
}

pub(crate) struct Version {
    pub storage: Storage,
    pub release: String,
    pub may_be_active: bool,
}

impl Server {
    pub fn new(service: rpc::Service, address: Address, identity: &Identity, config: &Config) -> Result<Server> {
        let old = OldRpc::new(address.clone(), identity, config)?;
        let client = rpc::Client::new(service, vec![address.clone()], identity, &old.dialer, config)?.without_retries();
        Ok(Server { address, service, client, old, old_version: OnceLock::new() })
    }

    async fn call<R: Message + Default>(&self, method: &'static str, request: &impl Message) -> Result<R, rpc::Error> {
        if let Some(version) = self.old_version.get() {
            return self.old.call_hadoop_2_0(*version, self.service, method, request).await;
        }
        let outcome = self.client.call(method, request).await;
        if matches!(&outcome, Err(error @ rpc::Error::Unreachable { .. }) if error.to_string().contains("not the RPC of"))
        {
            for version in VERSIONS_OF_HADOOP_2_0 {
                let outcome = self.old.call_hadoop_2_0(version, self.service, method, request).await;
                if matches!(outcome, Ok(_) | Err(rpc::Error::Remote { .. })) {
                    self.old_version.get_or_init(|| version);
                    return outcome;
                }
            }
        }
        outcome
    }

    pub async fn version(&self) -> Result<Version> {
        let VersionReply { namespace } = self.call("versionRequest", &()).await?;
        let Namespace { block_pool, storage: StorageFields { layout, namespace, cluster, ctime }, release, state } =
            namespace;
        let storage =
            Storage { layout: Layout(layout.cast_signed()), namespace, cluster, block_pool, ctime: Some(ctime) };
        Ok(Version { storage, release, may_be_active: state == 0 })
    }

    pub async fn newest_image(&self) -> Result<u64> {
        Ok(self.call::<TxId>("getMostRecentCheckpointTxId", &()).await?.txid)
    }

    pub async fn newest_edit(&self) -> Result<u64> {
        Ok(self.call::<TxId>("getTransactionId", &()).await?.txid)
    }

    /// Of the closed segments, those after the last gap. Nothing if it is a standby.
    pub async fn own_segments(&self) -> Result<Option<Vec<Listed>>> {
        match self.call::<ManifestReply>("getEditLogManifest", &TxId { txid: 1 }).await {
            Err(error) if error.is_of_a_standby() || error.is("StandbyException") => Ok(None),
            reply => self.checked(reply?.manifest).map(Some),
        }
    }

    /// Closes the open segment, as a checkpoint does.
    pub async fn roll(&self) -> Result<()> {
        Ok(self.call("rollEditLog", &()).await?)
    }

    /// The closed segments, or with `since` all from there on.
    pub async fn journal(&self, journal: &locate::Journal, since: Option<u64>) -> Result<(Source, Vec<Listed>)> {
        let (id, nameservice) = (JournalId { name: journal.name.clone() }, journal.nameservice.clone());
        let request = JournalRequest {
            journal: id,
            since: since.unwrap_or(1),
            with_the_open_segment: since.is_some(),
            nameservice,
        };
        let ManifestReply { manifest, http_port, url } = self.call("getEditLogManifest", &request).await?;
        let own =
            || locate::web_url(url.starts_with("https:"), &Address { port: http_port as u16, ..self.address.clone() });
        let told = url.parse::<Url>().ok().filter(|url| url.host_str().is_some_and(|host| !locate::is_any_host(host)));
        let mut url = told.map_or_else(own, Ok)?;
        url.set_path("getJournal");
        url.query_pairs_mut().append_pair("jid", &journal.name);
        Ok((Source::JournalNode(url), self.checked(manifest)?))
    }

    /// An open segment with no record has an end that makes no sense.
    fn checked(&self, Manifest { mut segments }: Manifest) -> Result<Vec<Listed>> {
        let is_sound = |it: &Listed| (1..=it.end).contains(&it.start) && it.end < i64::MAX.cast_unsigned();
        segments.retain(|it| is_sound(it) || !it.is_open);
        match segments.iter().all(is_sound) {
            true => Ok(segments),
            false => {
                Err(ErrorKind::Other
                    .saying(format_args!("{} lists segments that cannot be; see its log", self.address)))
            }
        }
    }
}
