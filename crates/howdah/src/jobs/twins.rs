//! Finds the jobs whose points their target could not tell apart, however the URLs are spelt.
//!
//! A mirror has one line of points, whatever its source. A repository has one for each name of a source.

use std::collections::{HashMap, HashSet};

use store::{Error, Path, Place};

use super::Named;
use super::offline::{InBucket, Offline};
use crate::exit::invalid;

#[derive(Clone)]
pub(super) struct Twin {
    name: String,
    is_in_a_mirror: bool,
}

/// One way to a target. A nameservice has one for each NameNode.
#[derive(Default, PartialEq, Eq, Hash)]
struct Door {
    /// Outside HDFS, the bucket or the disk.
    host: String,
    path: Path,
    scheme: String,
    port: String,
}

/// For each job, another that is its twin.
pub(super) fn find(jobs: &[Named]) -> Vec<Option<Twin>> {
    let mut offline = Offline::default();
    let doors_of = |named: &Named| match named.job.source.is_some() && jobs.len() > 1 {
        true => Door::all_of(named, &mut offline),
        false => Vec::new(),
    };
    let doors = Vec::from_iter(jobs.iter().map(doors_of));
    let each =
        || jobs.iter().zip(&doors).enumerate().flat_map(|(at, (job, all))| all.iter().map(move |it| (at, job, it)));
    let to_repositories: HashSet<_> = each()
        .filter(|(_, named, door)| door.scheme != "hdfs" || is_for_a_repository(named))
        .map(|(.., door)| (&door.host, &door.path))
        .collect();
    let mut lanes = HashMap::<_, Vec<_>>::new();
    for (index, named, door) in each() {
        let is_a_repository = to_repositories.contains(&(&door.host, &door.path));
        let source = is_a_repository.then(|| offline.source_name(named));
        lanes.entry((&door.host, &door.path, source)).or_default().push((index, door));
    }
    let mut twins = vec![None; jobs.len()];
    for ((.., source), lane) in &lanes {
        for (index, door) in lane {
            if let Some((other, _)) = lane.iter().find(|(other, its)| other != index && door.may_be_with(its)) {
                twins[*index] = Some(Twin { name: jobs[*other].name.clone(), is_in_a_mirror: source.is_none() });
            }
        }
    }
    twins
}

fn is_for_a_repository(Named { job, .. }: &Named) -> bool {
    job.repository
        || job.namenode().is_some()
        || job.archive.is_some()
        || job.tables().is_some()
        || job.key_file.is_some()
        || job.source_name.is_some()
        || job.lock_for.is_some()
}

impl Door {
    fn all_of(named: &Named, offline: &mut Offline) -> Vec<Door> {
        let url = &named.job.target;
        if let Some(door) = Door::to_bucket(url) {
            return vec![door];
        }
        match offline.resolve(named, url) {
            // A mount table may lead to a bucket.
            Ok(target) => Door::to_bucket(&target.to_string()).map_or_else(|| Door::all_to(&target), |door| vec![door]),
            Err(_) => vec![Door { host: url.trim_end_matches('/').into(), ..Door::default() }],
        }
    }

    /// Azure's account is in the URL or else in the configuration, and tells containers apart as a port does.
    fn to_bucket(url: &str) -> Option<Door> {
        let InBucket { cloud, authority, path, .. } = InBucket::parse(url)?;
        let authority = authority.to_lowercase();
        let (bucket, service) = authority.split_once('@').unwrap_or((&authority, ""));
        let account = service.split('.').next().unwrap_or_default();
        let scheme = if account.is_empty() { cloud } else { "abfs" };
        Some(Door { host: format!("{cloud}:{bucket}"), path, scheme: scheme.into(), port: account.into() })
    }

    fn all_to(Place { store, path }: &Place) -> Vec<Door> {
        let address = store.address(&Path::default()).to_lowercase();
        let Some((scheme, servers)) = address.split_once("://").filter(|_| store.abilities().accounts == "hdfs") else {
            return vec![Door { host: address, path: path.clone(), ..Door::default() }];
        };
        let path = store.cluster().map_or_else(|| path.clone(), |cluster| cluster.ordinary(path));
        let door = |server: &str| {
            let (host, port) = server.rsplit_once(':').unwrap_or((server, ""));
            Door {
                host: host.trim_end_matches('.').into(),
                path: path.clone(),
                scheme: scheme.into(),
                port: port.into(),
            }
        };
        servers.trim_end_matches('/').split(',').map(door).collect()
    }

    /// Of two on one host: whether they may be one NameNode's, which has a port for each protocol.
    fn may_be_with(&self, other: &Door) -> bool {
        self.scheme != other.scheme || self.port == other.port
    }
}

impl Twin {
    pub fn complaint(&self, job: &str) -> Error {
        let (what, advice) = match self.is_in_a_mirror {
            true => ("to one mirror", "if it is a repository, add `repository = true`"),
            false => ("one source to one target", "a source_name of its own"),
        };
        let cause =
            format!("the jobs {job:?} and {:?} back up {what}; give one another target, or {advice}", self.name);
        invalid(cause)
    }
}
