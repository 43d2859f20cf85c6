//! What `backup`, `points`, `restore` and `drill` say and do for a NameNode's metadata.

pub mod backup;
pub mod drill;
pub mod list;
pub mod restore;

use ::backup::namenode::{History, Moment, Wish};
use ::backup::{Choice, Point};
use serde_json::{Value, json};
use store::Result;

use super::{Opened, Which, point_json};
use crate::exit::invalid;
use crate::words::local;

impl Opened {
    /// Nothing unless the points are a NameNode's.
    pub async fn history(&self) -> Result<Option<History>> {
        History::load(&*self.archive, &self.points).await
    }
}

impl Which {
    /// From now on only the points of one source count, and if that is a NameNode, this is what is asked of it.
    pub async fn of_a_namenode(&self, opened: &mut Opened, txid: Option<u64>) -> Result<Option<(History, Wish)>> {
        let name = self.point.clone().filter(|name| !name.eq_ignore_ascii_case("latest"));
        let point = name.map(|name| Choice::Named(name).among(&opened.points)).transpose()?;
        opened.points.retain(|other| point.as_ref().is_none_or(|point| other.family() == point.family()));
        let Some(history) = opened.history().await? else {
            return txid.map_or(Ok(None), |_| Err(invalid("--txid is for a NameNode's metadata; use --at or --point")));
        };
        let wish = match (txid, point, self.time()?) {
            (Some(txid), point, _) => Wish::TxId(txid, point),
            (None, Some(point), _) => Wish::Point(point),
            (None, None, time) => time.map_or(Wish::Newest, Wish::At),
        };
        Ok(Some((history, wish)))
    }
}

/// Each is a setting for files, with whether it has been given.
pub fn refuse(settings: &[(&str, bool)]) -> Result<()> {
    let given = settings.iter().find(|(_, is_given)| *is_given);
    given.map_or(Ok(()), |(name, _)| {
        Err(invalid(format!("`{name}` is for files, and not for a NameNode's metadata; leave it out")))
    })
}

fn title(Moment { base, held, txid, time, .. }: &Moment) -> String {
    let time = time.map(|time| format!(" ({})", local(time))).unwrap_or_default();
    match held.has_txids() {
        true => format!("transaction {txid}{time}, from the image in {}", base.name),
        false => format!("{}{time}", base.name),
    }
}

fn moment_json(Moment { base, held, txid, time, untimed, lacks, .. }: &Moment) -> Value {
    json!({
        "point": point_json(base),
        "txid": held.has_txids().then_some(txid),
        "time": time.map(|time| time.to_string()),
        "untimed": untimed,
        "lacks": lacks,
    })
}

pub fn held_json(point: &Point) -> Value {
    point.held.as_ref().map_or(Value::Null, |held| {
        let txid = |txid| held.has_txids().then_some(txid);
        json!({
            "timeline": held.timeline,
            "image_txid": txid(held.checkpoint),
            "last_txid": txid(held.last()),
            "image_bytes": held.image.bytes,
            "image_md5": held.image.md5,
            "cluster_id": held.storage.cluster,
            "namespace_id": held.storage.namespace,
            "hadoop": held.release,
            "lacks": held.lacks,
        })
    })
}
