//! What is true of a cluster or a bucket for all the jobs that use it under one login.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use store::{Cluster, Detail, Error, ErrorKind, Path, Place, Proof, Result, Role, Time};

use super::datanodes::Roll;
use super::patience::{briefly, in_time};
use super::{Finding, Need, Section, Verdict, clock};

const GIVE_A_KEYTAB: &str = "for a service, give the cluster a keytab in the configuration";

/// Two configurations can give one URL different servers, users and routes.
type Key = (String, String, Option<(String, Option<String>)>);

pub(super) struct Sites(BTreeMap<Key, Site>);

#[derive(Default)]
pub(super) struct Site {
    pub name: String,
    findings: Vec<Finding>,
    /// Whether there is any use in asking it more.
    pub is_up: bool,
    pub has_silent_datanodes: bool,
    /// Then all DataNodes have been tried, and the lists are whole.
    pub is_superuser: bool,
    pub snapshottable: Vec<Path>,
    pub zones: Vec<Path>,
}

/// Nothing for this host's own disks.
fn key(place: &Place) -> Option<Key> {
    let (store, top) = (&place.store, Path::default());
    let login = store.cluster().map(|cluster| (cluster.user().to_owned(), cluster.relay()));
    (!store.is_local()).then(|| (store.url(&top).trim_end_matches('/').to_owned(), store.address(&top), login))
}

impl Sites {
    pub async fn visit(places: impl Iterator<Item = Place>) -> Sites {
        let places = BTreeMap::from_iter(places.filter_map(|place| Some((key(&place)?, place))));
        let sites = join_all(places.iter().map(|(key, place)| Site::visit(key.0.clone(), place))).await;
        Sites(places.into_keys().zip(sites).collect())
    }

    pub fn of(&self, place: &Place) -> Option<&Site> {
        self.0.get(&key(place)?)
    }

    pub fn into_sections(self) -> Vec<Section> {
        self.0.into_values().map(|Site { name, findings, .. }| Section { name, findings }).collect()
    }
}

impl Site {
    /// What a job that uses it is to say, if it has failed.
    pub fn failure(&self) -> Option<Finding> {
        let worst = self.findings.iter().filter(|it| it.is_failure()).max_by_key(|it| it.verdict)?;
        let text = format!("{} has failed the check of its {}", self.name, worst.need.word());
        Some(Finding { need: Need::Reach, text, ..worst.clone() })
    }

    pub fn has_clock(&self) -> bool {
        self.findings.iter().any(|it| it.need == Need::Clock)
    }

    async fn visit(name: String, place: &Place) -> Site {
        let mut site = Site { name, ..Site::default() };
        let Some(cluster) = place.store.cluster() else { return site.visit_service(place).await };
        site.findings.push(Need::Login.or_error(login(cluster)));
        site.call_namenodes(cluster).await;
        if site.is_up
            && let Err(error) = site.look_inside(cluster).await
        {
            site.findings.push(Need::NameNode.error(error));
            site.is_up = false;
        }
        site
    }

    /// What is refused at one job's path says nothing of the others'.
    async fn visit_service(mut self, place: &Place) -> Site {
        let is_about_it =
            |error: &Error| matches!(error.kind, ErrorKind::Unreachable | ErrorKind::Unavailable | ErrorKind::Invalid);
        let error = briefly(place.stat(Detail::Brief)).await.err().filter(is_about_it);
        self.is_up = error.is_none();
        let failed = |error| Need::Reach.error(Error { place: None, ..error });
        self.findings.push(error.map_or(Need::Reach.fine("it answers"), failed));
        let clocks = place.store.objects().and_then(|objects| objects.clocks());
        self.findings.extend(clocks.map(|[theirs, ours]| clock::compare(&self.name, theirs, [ours, ours])));
        self
    }

    async fn call_namenodes(&mut self, cluster: &dyn Cluster) {
        let namenodes = cluster.namenodes();
        let roles = join_all(namenodes.iter().map(|namenode| briefly(cluster.role_of(namenode)))).await;
        self.is_up = roles.iter().any(|role| matches!(role, Ok(Role::Active)));
        let are_all_standbys = roles.iter().all(|role| matches!(role, Ok(Role::Standby)));
        for (namenode, role) in namenodes.iter().zip(roles) {
            self.findings.push(match role {
                Ok(Role::Active) => Need::NameNode.fine(format!("{namenode} is active")),
                Ok(Role::Standby) => Need::NameNode.fine(format!("{namenode} is a standby")),
                Ok(Role::InSafeMode) => Need::NameNode.failed(
                    format!("{namenode} is in safe mode, and takes no snapshot or file"),
                    "wait for it to start, or have an administrator run: hdfs dfsadmin -safemode leave",
                ),
                Err(error) => {
                    let is_named = error.cause.contains(namenode);
                    let finding = Need::NameNode.error(if is_named { error } else { error.at(namenode) });
                    let text = format!("{}, so a failover would stop the backups", finding.text);
                    if self.is_up { Finding { text, ..finding }.judged(Verdict::Failed) } else { finding }
                }
            });
        }
        if are_all_standbys {
            let fix = "name the cluster by its nameservice, or see why none has taken over: hdfs haadmin \
                       -getAllServiceState";
            self.findings.push(Need::NameNode.failed("none is active", fix).judged(Verdict::Unreachable));
        }
    }

    async fn look_inside(&mut self, cluster: &dyn Cluster) -> Result<()> {
        let before = Time::now();
        let nodes = in_time(&self.name, cluster.datanodes()).await?;
        let asked = [before, Time::now()];
        let missing = in_time(&self.name, cluster.missing_blocks()).await?;
        if missing > 0 {
            let text = format!("blocks that have no replica: {missing}. A backup fails on their files");
            self.findings.push(Need::DataNodes.note(text, "name them with: hdfs fsck / -list-corruptfileblocks"));
        }
        let Some(nodes) = nodes else { return Ok(()) };
        self.is_superuser = true;
        self.snapshottable = in_time(&self.name, cluster.snapshottable()).await?;
        self.zones = match in_time(&self.name, cluster.zones()).await {
            // A router has no such call.
            Err(error) if !copy::ends_the_run(&error) => Vec::new(),
            zones => zones?,
        };
        let none = Need::DataNodes.failed("none is live", "start them, and see: hdfs dfsadmin -report");
        let findings = match nodes.is_empty() {
            true => vec![none.judged(Verdict::Unreachable)],
            false => Roll { nodes, asked }.call(cluster, &self.name, "live DataNodes").await,
        };
        self.has_silent_datanodes = findings.iter().any(|it| it.need == Need::DataNodes && it.is_failure());
        self.findings.extend(findings);
        Ok(())
    }
}

fn login(cluster: &dyn Cluster) -> Result<Finding> {
    let user = cluster.user();
    Ok(match cluster.proof()? {
        Proof::TheirWord => Need::Login.fine(format!("as {user}, without Kerberos")),
        Proof::Keytab => Need::Login.fine(format!("as {user}, with a keytab")),
        Proof::Tokens => {
            Need::Login.note(format!("as {user}, with delegation tokens, which howdah does not renew"), GIVE_A_KEYTAB)
        }
        Proof::Ticket { time_left } => Need::Login.note(
            format!("as {user}, with a ticket that expires in {}, and howdah does not renew it", roughly(time_left)),
            GIVE_A_KEYTAB,
        ),
    })
}

fn roughly(length: Duration) -> String {
    format!("{} h {} min", length.as_secs() / 3600, length.as_secs() / 60 % 60)
}
