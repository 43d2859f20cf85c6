//! Brings a table back as it was at a point, or at a moment after it.

use std::collections::HashMap;

use copy::{Amount, Bandwidth};
use hbase::manifest::Manifest;
use hbase::{Rows, Scan, Schema, TableName, unescape};
use jiff::Timestamp;
use store::{Error, ErrorKind, Result};

use super::berth::{Berth, Present};
use super::marks::without_marks;
use super::replay::Replay;
use super::shelf::Shelf;
use super::snapshot::Snapshot;
use super::{Log, Site, Tables, UNFINISHED, manifest_in, now};
use crate::archive::reading;
use crate::{Archive, Point, Watch};

/// Cells that expire this soon would be gone before anyone has looked.
const MILLIS_TO_LOOK: i64 = 60_000;
/// In a crew's logbook, each with a table.
const SAVED: &str = "saved";
const CLONING: &str = "cloning";
const FINISHED: &str = "finished";

#[derive(Clone, Copy)]
pub enum Wish {
    /// The snapshot alone.
    Point,
    At(Timestamp),
    Newest,
}

pub struct Request {
    pub point: Point,
    pub wish: Wish,
    /// One of the point's.
    pub table: Option<String>,
    pub to: Site,
    pub replace: bool,
    pub allow_decrypt: bool,
    pub bandwidth: Bandwidth,
    pub dry_run: bool,
}

pub struct Restored {
    pub source: String,
    pub target: Site,
    /// The moment that it is of.
    pub time: Timestamp,
    /// Why that is before the one that was asked for.
    pub short: Option<String>,
    /// Whether that is because the stored log is damaged.
    pub is_harmed: bool,
    pub copied: Amount,
    /// From the log.
    pub cells: u64,
    /// The rows that the source may have shown otherwise.
    pub doubted: Vec<Vec<u8>>,
    /// The snapshot of the table that was replaced.
    pub saved: Option<String>,
    pub notes: Vec<String>,
    until: Option<i64>,
}

pub(super) fn held_by(point: &Point) -> Result<&Tables> {
    match (&point.tables, &point.state) {
        (Some(held), _) => Ok(held),
        (_, crate::State::Unknown(why)) => {
            Err(point.tree.error(ErrorKind::Corrupt, format!("{why}; choose another point")))
        }
        _ => Err(point
            .tree
            .error(ErrorKind::Invalid, "it has no HBase tables; choose another source, or restore it to a path")),
    }
}

pub async fn run(archive: &dyn Archive, request: &Request, watch: &Watch) -> Result<Vec<Restored>> {
    let (log, mut all) = plan(archive, request).await?;
    for Restored { target, .. } in all.iter().filter(|it| watch.recall(&key(FINISHED, &it.target)).is_none()) {
        if let Some(schema) =
            target.schema().await?.filter(|it| !request.replace && !is_a_predecessors(target, it, watch))
        {
            let what = if schema.attributes.contains_key(UNFINISHED) {
                "it is left from a restore that was cut off"
            } else {
                "it exists"
            };
            return Err(target.refusal(format_args!(
                "{what}; name another table, or add --replace, which first takes a snapshot of it"
            )));
        }
    }
    let restored = async {
        if request.dry_run {
            return Ok(());
        }
        let mut replays = read_log(&log, &all, &request.bandwidth, watch).await?;
        watch.note(crate::restore::POINT_BEGUN, &request.point.name).await?;
        for done in &mut all {
            let target = done.target.clone();
            if let Some(finished) = watch.recall(&key(FINISHED, &target)) {
                (done.time, done.cells, done.doubted, done.saved, done.notes) =
                    serde_json::from_str(&finished).map_err(super::other)?;
                continue;
            }
            let berth = Berth::enter(&target, &request.bandwidth, watch).await?;
            let outcome = Box::pin(restore(&berth, request, replays.remove(&done.source), done, watch)).await;
            berth.leave(outcome).await?;
            let finished = serde_json::json!([done.time, done.cells, done.doubted, done.saved, done.notes]);
            watch.note(&key(FINISHED, &target), &finished.to_string()).await?;
        }
        Ok(())
    };
    reading(archive, &request.point, restored).await.map(|()| all)
}

fn key(step: &str, table: &Site) -> String {
    format!("{step} {}", table.name())
}

/// Whether an earlier master of this very restore has made it, and has not finished it.
fn is_a_predecessors(table: &Site, schema: &Schema, watch: &Watch) -> bool {
    schema.attributes.contains_key(UNFINISHED) && watch.recall(&key(CLONING, table)).is_some()
}

/// Which tables go where, and how far each can be brought.
pub(super) async fn plan(archive: &dyn Archive, request: &Request) -> Result<(Log, Vec<Restored>)> {
    let (Request { point, to, .. }, held, mut all) = (request, held_by(&request.point)?, Vec::new());
    let log = Log::of(archive, point, held).await?;
    for source in held.tables.keys() {
        let name = TableName::try_from(source.clone()).map_err(|error| Error::new(ErrorKind::Corrupt, error))?;
        if request.table.as_ref().is_some_and(|it| it != source && *it != name.qualifier) {
            continue;
        }
        let reach = log.reach(source);
        let (time, short) = match request.wish {
            Wish::Point => (point.time, None),
            Wish::At(time) if time <= reach.time => (time, None),
            Wish::At(_) => (reach.time, Some(reach.gap.unwrap_or("no later log has been read".into()))),
            Wish::Newest => (reach.time, reach.gap),
        };
        // Regions are flushed one by one, so even the point's own time may need some of the log.
        let is_covered = !matches!(request.wish, Wish::Point) && log.covers(source, time);
        let (target, until) = (to.for_table(&name), is_covered.then(|| time.as_millisecond()));
        let (copied, doubted, notes) = Default::default();
        all.push(Restored {
            source: source.clone(),
            target,
            time,
            is_harmed: short.is_some() && log.damage.is_some(),
            short,
            copied,
            cells: 0,
            doubted,
            saved: None,
            notes,
            until,
        });
    }
    let names = Vec::from_iter(held.tables.keys().map(String::as_str)).join(", ");
    match all.len() {
        0 => Err(point.tree.error(ErrorKind::Invalid, format!("it has no such table; give --path one of {names}"))),
        2.. if !to.is_a_namespace() => Err(to.error(
            ErrorKind::Invalid,
            format!("the point has {names}; choose one with --path, or restore to NAMESPACE:*"),
        )),
        _ => Ok((log, all)),
    }
}

/// All of it is read before the cluster is touched.
pub(super) async fn read_log(
    log: &Log,
    tables: &[Restored],
    bandwidth: &Bandwidth,
    watch: &Watch,
) -> Result<HashMap<String, Replay>> {
    let moments = HashMap::from_iter(tables.iter().filter_map(|it| Some((it.source.clone(), it.until?))));
    copy::unless_interrupted(&watch.interrupt, Replay::read_all(log, &moments, bandwidth)).await
}

/// No table is changed yet. Also gives the name of the snapshot that holds the files.
pub(super) async fn bring(berth: &Berth<'_>, request: &Request, done: &mut Restored) -> Result<(Manifest, String)> {
    berth.check_may_take(held_by(&request.point)?.is_encrypted, request.allow_decrypt)?;
    let (manifest, shelf) =
        (manifest_in(&request.point.tree, &done.source).await?, Shelf::Point(request.point.tree.clone()));
    let (hold, copied) = berth.bring(&manifest, &shelf, Present::IsCompared).await.map_err(|it| berth.holding(it))?;
    done.copied = copied;
    Ok((manifest, hold))
}

async fn restore(
    berth: &Berth<'_>,
    request: &Request,
    replay: Option<Replay>,
    done: &mut Restored,
    watch: &Watch,
) -> Result<()> {
    let (site, (manifest, hold)) = (berth.site, bring(berth, request, done).await?);
    done.saved = watch.recall(&key(SAVED, site));
    berth.outwait_clones().await?;
    match site.schema().await? {
        Some(existing) if is_a_predecessors(site, &existing, watch) => {
            berth.check().await?;
            site.drop_table().await?;
        }
        Some(existing) if request.replace => {
            berth.check().await?;
            set_aside(berth, &existing, done, watch).await.map_err(|it| berth.holding(it))?;
        }
        _ => {}
    }
    watch.note(&key(CLONING, site), "").await?;
    let mut schema = without_marks(manifest.schema());
    let is_final = replay.is_none() && schema.shortest_ttl().is_none();
    let finished = async {
        berth.clone_as(site, &manifest, &if is_final { schema.clone() } else { at_rest(&schema) }, true).await?;
        if let Some(replay) = replay {
            (done.cells, done.doubted) =
                copy::unless_interrupted(&watch.interrupt, replay.run(site, &manifest)).await?;
        }
        if !is_final {
            done.notes.extend(lift_ttls(site, &mut schema, done.time.as_millisecond()).await?);
            berth.check().await?;
            site.modify(&schema).await?;
        }
        Ok(())
    };
    let finished: Result<()> = finished.await;
    let before =
        done.saved.as_ref().map(|name| format!("; what it held before is in the snapshot {name}")).unwrap_or_default();
    finished.map_err(|error| berth.holding(Error { cause: error.cause.clone() + &before, ..error }))?;
    done.notes.extend(berth.mob_note(&manifest));
    done.notes.extend(berth.settle(Some(&hold)).await?);
    Ok(())
}

/// It is disabled first, so the snapshot has every write that was acknowledged.
async fn set_aside(berth: &Berth<'_>, schema: &Schema, done: &mut Restored, watch: &Watch) -> Result<()> {
    let (site, prefix) = (berth.site, format!("{}-before-restore-", berth.site.name()).replace(':', "_"));
    let (name, client) = (format!("{prefix}{}", Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ")), &site.client);
    if schema.attributes.contains_key(UNFINISHED) {
        let earlier = site.ask(client.snapshots()).await?.into_iter().filter(|it| it.starts_with(&prefix)).max();
        done.notes.extend(earlier.map(|it| format!("a restore had been cut off; the last snapshot before it is {it}")));
    }
    let was_enabled = site.ask(site.table().state()).await?.is_some_and(|state| !state.is_disabled);
    site.ask(client.set_enabled(site.name(), false)).await?;
    let saved = async {
        site.ask(site.table().snapshot(&name, schema, None)).await?;
        // With a table, 2.1 deletes the files that its regions refer to, whatever snapshot needs them.
        if Snapshot::read(&berth.root, &name).await?.manifest.has_references() {
            site.ask(client.delete_snapshot(&name)).await?;
            let reason = "it has regions that were split or merged and have not compacted since, which a snapshot may not \
                          save; major-compact it and run again, or name another table";
            return Err(site.refusal(reason));
        }
        Ok(())
    };
    if let Err(error) = saved.await {
        return site.ask(client.set_enabled(site.name(), was_enabled)).await.and(Err(error));
    }
    watch.note(&key(SAVED, site), &name).await?;
    match &done.saved {
        Some(_) => done.notes.push(format!("what an earlier master had left is in the snapshot {name}")),
        None => done.saved = Some(name),
    }
    site.drop_table().await
}

/// A table that takes cells and does nothing else: it drops, hides, compacts and passes on none of them.
pub(super) fn at_rest(schema: &Schema) -> Schema {
    let mut schema = schema.clone();
    schema.take_coprocessors();
    schema.attributes.retain(|key, _| key != "READONLY" && key != "DURABILITY");
    let most = i32::MAX.to_string();
    let settings = [(UNFINISHED, "1"), ("COMPACTION_ENABLED", "false"), ("hbase.hstore.blockingStoreFiles", &most)];
    schema.attributes.extend(settings.map(|(key, value)| (key.into(), value.into())));
    for family in schema.families.values_mut() {
        // The master refuses a family that drops whole files by their age, and has no TTL.
        family.configuration.remove("hbase.hstore.defaultengine.compactionpolicy.class");
        family.lift_ttl();
        family.set("REPLICATION_SCOPE", 0);
        if !family.is_on("NEW_VERSION_BEHAVIOR") {
            family.set("VERSIONS", i32::MAX);
        }
    }
    schema
}

/// From the families that have a cell which could be seen at the `moment`, and could not now.
async fn lift_ttls(site: &Site, schema: &mut Schema, moment: i64) -> Result<Vec<String>> {
    let (scan, mut notes) = (Scan::visible(schema), Vec::new());
    for (name, family) in &mut schema.families {
        let Some(ttl) = family.ttl() else { continue };
        let mut scanner = site
            .table()
            .scan(Rows::default(), Scan { times: moment - ttl..now() + MILLIS_TO_LOOK - ttl, ..scan.clone() });
        while let Some(cells) = site.ask(scanner.next()).await? {
            if cells.iter().any(|cell| cell.family == unescape(name)) {
                family.lift_ttl();
                notes.push(format!(
                    "the family {name} gets no TTL, since the saved one of {} s would hide some of its cells",
                    ttl / 1000
                ));
                break;
            }
        }
    }
    Ok(notes)
}
