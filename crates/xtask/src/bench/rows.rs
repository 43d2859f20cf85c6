//! The benchmark's rows: each one's work, peers and targets.

use std::fmt;
use std::path::Path;

use clap::ValueEnum;

use super::arena::Arena;
use super::clusters::Clusters;
use super::contestant::Contestant::{self, DfsCp, DistCpLocal, DistCpOnYarn, Howdah, Rclone};
use super::goal::Goal::{LessCpu, Sooner};
use super::goal::{Limit, Rival, Verdict};
use super::race::{Race, Situation};
use super::route::Route;
use super::workload::Workload;
use super::{Peers, continuous, hbase, ingest, listings, mirror, namenode, repository, scaling, service};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Name {
    /// 10,000 files of 4 KiB
    Small,
    /// The same tree, already copied
    Unchanged,
    /// 4 files of 512 MiB
    Large,
    /// One file of 2 GiB
    Huge,
    /// 5 files of 1 KiB
    Tiny,
    /// 3,000 files of 4 KiB, in chains of 60 directories
    Deep,
    /// The same tree, already copied
    DeepUnchanged,
    /// 3,000 files of 2 KiB to 128 MiB
    Mixed,
    /// 3,000 files of 4 KiB, with Unicode names of 250 bytes
    LongNames,
    /// One directory of 500,000 empty files, already copied
    FlatUnchanged,
    /// The small files, to a cluster 50 ms away
    LinkSmall,
    /// The large files, to a cluster 50 ms away
    LinkLarge,
    /// The small files, by distcp beside copy
    DistcpSmall,
    /// The large files, by distcp beside copy
    DistcpLarge,
    /// distcp -update over the small files, already copied
    DistcpUnchanged,
    /// 2,000 files of 4 KiB, to MinIO
    ToS3Small,
    /// The large files, to MinIO
    ToS3Large,
    /// 2,000 files of 4 KiB, from MinIO
    FromS3Small,
    /// The large files, from MinIO
    FromS3Large,
    /// 2,000 files of 4 KiB, from WebHDFS
    FromWebSmall,
    /// The large files, from WebHDFS
    FromWebLarge,
    /// 2,000 files of 4 KiB, to WebHDFS
    ToWebSmall,
    /// The large files, to WebHDFS
    ToWebLarge,
    /// 2,000 files of 4 KiB, through a relay and without it
    RelaySmall,
    /// The large files, through a relay and without it
    RelayLarge,
    /// Memory and time for each file, up to a million of them
    Million,
    /// The large files, with Kerberos and wire encryption
    Kerberos,
    /// The large files, into a directory with erasure coding
    Erasure,
    /// diff of two saved listings of 400,000 files, and of 4,000,000
    Listings,
    /// backup of 100 changes among 10,000 and 100,000 files, beside a script with distcp -diff
    Mirror,
    /// Memory of backup, verify and restore at a million files
    MirrorMillion,
    /// Memory and CPU of serve with 500 idle jobs
    ServeIdle,
    /// Memory and descriptors of serve before and after 2,000 runs
    ServeRuns,
    /// The lag of continuous replication at 50 new files a second, while points are taken
    Continuous,
    /// A first backup of 2,000 files of 4 KiB to a repository in MinIO, beside DistCp
    RepositoryS3,
    /// backup and restore of 100,000 local files of 4 KiB, beside restic
    RepositorySmall,
    /// The same of the large files
    RepositoryLarge,
    /// Memory of backup, verify, restore and prune at a million local files, and what one change writes
    RepositoryMillion,
    /// A NameNode's metadata at a million files, beside curl, fetchImage and oev
    Metadata,
    /// hbase export and import of a day of 240,000 rows, beside Export, tar and upload, and Import
    Hbase,
    /// The same of one chunk with 100 rows of 10,000 columns
    HbaseWide,
    /// The same of one chunk with 60 cells of 4 MB
    HbaseLargeCells,
    /// The memory of hbase at ten times the size
    HbaseTenfold,
    /// backup, restore, diff and migrate of a table of 1 GB, beside ExportSnapshot, and HashTable with SyncTable
    Tables,
    /// How long a migration stops writes at 10 GB
    TablesTenfold,
    /// A JournalNode's CPU, latency and memory, beside Java's
    HaJournal,
    /// From kill -9 to an active standby, and the controller's memory, beside Java's daemons
    HaKilled,
    /// From SIGSTOP to an active standby, at Hadoop's time-outs
    HaFrozen,
    /// ingest of a million events to both clusters, beside Flume with memory and with file channels
    Ingest,
    /// Its memory with 10 GB of backlog
    IngestBacklog,
    /// 10,000 spooled files to both clusters, beside a loop over hdfs dfs -put
    IngestSpool,
    /// The 5 tiny files on YARN, beside DistCp there: a job's fixed cost
    YarnTiny,
    /// The small files on YARN, beside DistCp there
    YarnSmall,
    /// The large files on YARN, beside DistCp there
    YarnLarge,
    /// 8 workers beside one, each held to a fixed rate, on an even tree and a skewed one
    YarnWorkers,
    /// A master with 1,000 simulated workers and 100 million simulated files
    YarnMaster,
}

pub enum Plan {
    Race(Race),
    /// A row with steps of its own, on the plain clusters.
    Own(fn(Name, &mut Arena, u16) -> Vec<Verdict>),
    /// One that needs no clusters. It is given the program, the scale and the number of runs.
    Alone(fn(Name, &Path, f64, u16) -> Vec<Verdict>),
}

impl Name {
    pub fn runs_by_default(self) -> bool {
        !matches!(
            self,
            Self::IngestBacklog
                | Self::FlatUnchanged
                | Self::Million
                | Self::MirrorMillion
                | Self::RepositoryMillion
                | Self::Metadata
                | Self::HbaseTenfold
                | Self::TablesTenfold
                | Self::HaFrozen
                | Self::YarnWorkers
        )
    }

    pub fn is_on_yarn(self) -> bool {
        matches!(self, Self::YarnTiny | Self::YarnSmall | Self::YarnLarge | Self::YarnWorkers)
    }

    pub fn plan(self, peers: Peers) -> Plan {
        let sooner = |times, than, unless_near| Sooner { times, than, unless_near };
        let bulk = vec![
            sooner(2.0, Rival::Fastest, &[Limit::Floor, Limit::Disk][..]),
            LessCpu { times: 4.0, than: Rival::Fastest },
        ];
        let distant = vec![sooner(3.0, Rival::Fastest, &[])];
        let cloud = vec![sooner(1.0, Rival::Fastest, &[]), LessCpu { times: 2.0, than: Rival::Thriftiest }];
        let (web, relayed) = (vec![sooner(2.0, Rival::DistCp, &[])], vec![sooner(0.8, Rival::Fastest, &[])]);
        let twice = vec![sooner(2.0, Rival::Fastest, &[])];
        // Two timings of the same work differ by this much.
        let level = vec![sooner(0.9, Rival::Fastest, &[])];
        // The likeliest winner comes first, because its time decides when the others are cut off.
        let (workload, situation, fastest, goals): (_, _, &[Contestant], _) = match self {
            Self::Metadata => return Plan::Alone(namenode::run),
            Self::Small => {
                let goals =
                    vec![sooner(3.0, Rival::Fastest, &[Limit::Floor]), LessCpu { times: 10.0, than: Rival::Fastest }];
                (Workload::Small, Situation::Fresh, &[DfsCp], goals)
            }
            Self::Unchanged => {
                let goals = vec![sooner(100.0, Rival::DistCp, &[]), sooner(2.0, Rival::Rclone, &[Limit::Floor])];
                (Workload::Small, Situation::Unchanged, &[Rclone, DistCpLocal], goals)
            }
            Self::Large => (Workload::Large, Situation::Fresh, &[Rclone, DfsCp], bulk),
            Self::Huge => (Workload::Huge, Situation::Fresh, &[Rclone, DfsCp], bulk),
            Self::Tiny => (Workload::Tiny, Situation::Fresh, &[Rclone], vec![sooner(2.0, Rival::Rclone, &[])]),
            Self::Deep => (Workload::Deep, Situation::Fresh, &[DfsCp, Rclone], twice),
            Self::DeepUnchanged => (Workload::Deep, Situation::Unchanged, &[Rclone], twice),
            Self::Mixed => (Workload::Mixed, Situation::Fresh, &[DfsCp, Rclone], twice),
            Self::LongNames => (Workload::LongNames, Situation::Fresh, &[DfsCp, Rclone], twice),
            Self::FlatUnchanged => (Workload::Flat, Situation::Unchanged, &[Rclone], twice),
            Self::LinkSmall => (Workload::Small, Situation::Distant, &[DfsCp], distant),
            Self::LinkLarge => (Workload::Large, Situation::Distant, &[DfsCp, Rclone], distant),
            Self::DistcpSmall => (Workload::Small, Situation::Fresh, &[Howdah], level),
            Self::DistcpLarge => (Workload::Large, Situation::Fresh, &[Howdah], level),
            Self::DistcpUnchanged => {
                (Workload::Small, Situation::Unchanged, &[DistCpLocal], vec![sooner(3.0, Rival::DistCp, &[])])
            }
            Self::ToS3Small | Self::FromS3Small => (Workload::Fewer, Situation::Fresh, &[Rclone, DistCpLocal], cloud),
            Self::ToS3Large | Self::FromS3Large => (Workload::Large, Situation::Fresh, &[Rclone, DistCpLocal], cloud),
            Self::FromWebSmall | Self::ToWebSmall => (Workload::Fewer, Situation::Fresh, &[DistCpLocal], web),
            Self::FromWebLarge | Self::ToWebLarge => (Workload::Large, Situation::Fresh, &[DistCpLocal], web),
            Self::RelaySmall => (Workload::Fewer, Situation::Fresh, &[Howdah], relayed),
            Self::RelayLarge => (Workload::Large, Situation::Fresh, &[Howdah], relayed),
            Self::Listings => return Plan::Alone(listings::run),
            Self::RepositoryS3 => return Plan::Own(repository::to_s3),
            Self::RepositorySmall => return Plan::Alone(repository::small),
            Self::RepositoryLarge => return Plan::Alone(repository::large),
            Self::RepositoryMillion => return Plan::Alone(repository::million),
            Self::Hbase if matches!(peers, Peers::None) => return Plan::Alone(hbase::alone),
            Self::Hbase => return Plan::Alone(hbase::beside_the_recipe),
            Self::HbaseWide => return Plan::Alone(hbase::shapes::wide_rows),
            Self::HbaseLargeCells => return Plan::Alone(hbase::shapes::large_cells),
            Self::HbaseTenfold => return Plan::Alone(hbase::tenfold),
            Self::Tables => return Plan::Alone(hbase::tables::beside_the_tools),
            Self::TablesTenfold => return Plan::Alone(hbase::tables::tenfold),
            Self::HaJournal => return Plan::Alone(super::ha::journal),
            Self::HaKilled => return Plan::Alone(super::ha::killed),
            Self::HaFrozen => return Plan::Alone(super::ha::frozen),
            Self::Ingest => return Plan::Alone(ingest::events),
            Self::IngestBacklog => return Plan::Alone(ingest::backlog),
            Self::IngestSpool => return Plan::Alone(ingest::spool),
            Self::YarnTiny => {
                (Workload::Tiny, Situation::Fresh, &[DistCpOnYarn], vec![sooner(3.0, Rival::DistCp, &[])])
            }
            Self::YarnSmall => {
                (Workload::Small, Situation::Fresh, &[DistCpOnYarn], vec![sooner(3.0, Rival::DistCp, &[])])
            }
            Self::YarnLarge => {
                (Workload::Large, Situation::Fresh, &[DistCpOnYarn], vec![sooner(2.0, Rival::DistCp, &[])])
            }
            Self::YarnWorkers => return Plan::Own(super::yarn::workers),
            Self::YarnMaster => return Plan::Alone(super::yarn::master),
            Self::ServeIdle => return Plan::Own(service::idle),
            Self::ServeRuns => return Plan::Own(service::growth),
            Self::Continuous => return Plan::Own(continuous::run),
            Self::Million => return Plan::Own(scaling::run),
            Self::Mirror => return Plan::Own(mirror::changes),
            Self::MirrorMillion => return Plan::Own(mirror::million),
            Self::Kerberos | Self::Erasure => {
                (Workload::Large, Situation::Fresh, &[DistCpLocal, DistCpOnYarn], vec![sooner(2.0, Rival::DistCp, &[])])
            }
        };
        let clusters = match self {
            Self::Kerberos => Clusters::Kerberos,
            Self::Erasure => Clusters::Erasure,
            _ => Clusters::Plain,
        };
        let route = match self {
            Self::ToS3Small | Self::ToS3Large => Route::ToS3,
            Self::FromS3Small | Self::FromS3Large => Route::FromS3,
            Self::FromWebSmall | Self::FromWebLarge => Route::FromWeb,
            Self::ToWebSmall | Self::ToWebLarge => Route::ToWeb,
            Self::RelaySmall | Self::RelayLarge => Route::Relayed,
            _ => Route::Hdfs,
        };
        let entrant = match self {
            Self::DistcpSmall | Self::DistcpLarge | Self::DistcpUnchanged => Contestant::HowdahDistCp,
            Self::RelaySmall | Self::RelayLarge => Contestant::HowdahRelayed,
            _ if self.is_on_yarn() => Contestant::HowdahOnYarn,
            _ => Howdah,
        };
        // Every peer makes its calls for small files one after another, which over the link takes ten minutes or more.
        let impatient = self == Self::LinkSmall && matches!(peers, Peers::Fastest);
        let others = [DfsCp, Rclone, DistCpLocal, DistCpOnYarn]
            .into_iter()
            .filter(|peer| !self.is_on_yarn() && !fastest.contains(peer) && peer.can_enter(clusters, situation, route));
        let peers = match peers {
            Peers::None => Vec::new(),
            Peers::Fastest => fastest.to_vec(),
            Peers::All => fastest.iter().copied().chain(others).collect(),
        };
        Plan::Race(Race { entrant, clusters, route, workload, situation, peers, goals, impatient })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("no name is hidden").get_name())
    }
}

impl Plan {
    pub fn clusters(&self) -> Option<Clusters> {
        match self {
            Self::Race(race) => Some(race.clusters),
            Self::Own(_) => Some(Clusters::Plain),
            Self::Alone(_) => None,
        }
    }

    pub fn crosses_link(&self) -> bool {
        matches!(self, Self::Race(race) if race.situation == Situation::Distant)
    }

    pub fn has_peer(&self, peer: Contestant) -> bool {
        matches!(self, Self::Race(race) if race.peers.contains(&peer))
    }
}
