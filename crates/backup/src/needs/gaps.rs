//! What a restore would need besides the files.

use std::collections::{BTreeMap, BTreeSet};

use store::{Path, Resource};

use super::patience::briefly;
use super::side::Side;
use super::survey::Survey;
use super::{Job, each};

const QUOTAS_AT_ONCE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    KmsKeys,
    KeyFiles,
    Metastore,
    HBase,
    Quotas,
    NameNode,
}

/// Each with the thing that it is about.
pub(super) type Gaps = Vec<(Gap, String)>;

pub struct Uncovered {
    pub gap: Gap,
    pub things: BTreeSet<String>,
    pub jobs: BTreeSet<String>,
}

impl Gap {
    pub fn word(self) -> &'static str {
        self.words()[0]
    }

    /// It leads up to the names of the things.
    pub fn title(self) -> &'static str {
        self.words()[1]
    }

    pub fn fix(self) -> &'static str {
        self.words()[2]
    }

    fn words(self) -> [&'static str; 3] {
        match self {
            Gap::KmsKeys => [
                "kms_keys",
                "the KMS keys",
                "back up each KMS's key store: a zone cannot be read, or made again, without its key",
            ],
            Gap::KeyFiles => {
                ["key_files", "the key files", "keep a copy away from this host: without it nothing can be restored"]
            }
            Gap::Metastore => [
                "metastore",
                "the Hive metastore, for the tables in",
                "give the job a `before` command that dumps the metastore's database",
            ],
            Gap::HBase => [
                "hbase",
                "consistent tables, for the HBase in",
                "add a job whose source is hbase://ZOOKEEPER/NAMESPACE:*: the files of a running table do not fit together",
            ],
            Gap::Quotas => ["quotas", "the quotas of", "write them down with hdfs dfs -count -q, to set them again"],
            Gap::NameNode => [
                "namenode",
                "the NameNode's own records (quotas, zones, snapshots, all other directories) of",
                "add a job whose source is namenode://NAMESERVICE, and keep a copy of the cluster's configuration",
            ],
        }
    }
}

/// Of one directory of a job's source.
pub(super) async fn find(job: &Job, side: &Side<'_>, survey: &Survey) -> Gaps {
    let (top, mut gaps) = (&side.place, Gaps::new());
    let (Some(site), Some(_)) = (side.site, top.store.snapshots()) else { return gaps };
    gaps.push((Gap::NameNode, site.name.clone()));
    let is_of_hive = |name: store::Name| name.as_bytes() == b"warehouse" || name.as_bytes().ends_with(b".db");
    let warehouse = top.path.names().any(is_of_hive).then(Path::default).or(survey.warehouse.clone());
    let applications = [(Gap::Metastore, warehouse), (Gap::HBase, survey.hbase_root.clone())];
    for (gap, path) in applications.into_iter().filter(|_| job.request.commands.before.is_none()) {
        gaps.extend(path.map(|path| (gap, top.join(&path).to_string())));
    }
    // To say that a directory has no quota, a NameNode counts all that is in it.
    let directories = survey.directories.iter().filter(|_| survey.is_whole).map(|path| top.join(path));
    let has_quota = async |directory: store::Place| {
        let limits = briefly(directory.store.limits(&directory.path, false)).await.unwrap_or_default();
        limits.iter().any(|limit| limit.resource != Resource::Bytes).then(|| (Gap::Quotas, directory.to_string()))
    };
    gaps.extend(each(directories.map(has_quota), QUOTAS_AT_ONCE).await.into_iter().flatten());
    gaps
}

pub(super) fn gather<'a>(jobs: impl Iterator<Item = (&'a String, &'a [(Gap, String)])>) -> Vec<Uncovered> {
    let mut all = BTreeMap::new();
    for (job, gaps) in jobs {
        for (gap, thing) in gaps {
            let none = || Uncovered { gap: *gap, things: BTreeSet::new(), jobs: BTreeSet::new() };
            let uncovered = all.entry(*gap).or_insert_with(none);
            uncovered.things.insert(thing.clone());
            uncovered.jobs.insert(job.clone());
        }
    }
    all.into_values().collect()
}
