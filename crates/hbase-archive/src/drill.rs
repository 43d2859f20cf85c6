//! Imports chunks into a scratch table, compares that with their files, and drops it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use hbase::{Location, Scan, Schema, TableName};
use store::{Error, ErrorKind, Result};

use crate::contents::Hashes;
use crate::import::load::{Checked, Sieve, sum};
use crate::import::source::Group;
use crate::import::target;
use crate::known::Known;
use crate::run::blocking;
use crate::{Archive, Chunk, Live, Run, now};

/// The attribute of a scratch table that says when it was made.
const MADE: &str = "howdah.drill";
const ABANDONED_AFTER: i64 = 24 * 3_600_000;
/// With these a table loses no cell that it is given, and sends none elsewhere.
const KEEPING_ALL: [(&str, &str); 6] = [
    ("VERSIONS", "2147483647"),
    ("MIN_VERSIONS", "0"),
    ("KEEP_DELETED_CELLS", "TRUE"),
    ("NEW_VERSION_BEHAVIOR", "false"),
    ("REPLICATION_SCOPE", "0"),
    ("IS_MOB", "false"),
];

#[derive(Default)]
pub struct Drilled {
    pub cells: u64,
    pub bytes: u64,
    /// Of the import alone, and what that would be for the whole archive.
    pub elapsed: Duration,
    pub estimate: Duration,
    pub failures: Vec<Error>,
}

/// A new name beside a table, which need not exist.
pub fn scratch_beside(Live { table, location }: &Live) -> Live {
    let qualifier = format!("{}_howdah_drill_{:08x}", table.name.qualifier, fastrand::u32(..));
    let name = TableName { qualifier, ..table.name.clone() };
    Live { table: table.client.table(name.clone()), location: Location { table: name, ..location.clone() } }
}

pub async fn run(archive: &Archive, chunks: &[Chunk], scratch: &Live, run: &Run) -> Result<Drilled> {
    let groups = chunks.iter().map(|chunk| Ok(Group { files: archive.packed(chunk)?, is_described: true }));
    let (sieve, began) = (Sieve { span: 0..i64::MAX, drops_cell_ttl: true }, Instant::now());
    let (groups, failures) = sieve.check_all(groups.collect::<Result<_>>()?, run, None).await?;
    let (cells, bytes, checking) = (sum(&groups), chunks.iter().map(Chunk::bytes).sum(), began.elapsed());
    if !failures.is_empty() {
        return Ok(Drilled { failures, ..Drilled::default() });
    }
    let (schema, table) = (keeping_all(target::with_all_families(Some(&archive.index), &cells)), &scratch.table);
    run.unless_stopped(drop_abandoned(scratch)).await?;
    let splits = target::splits(Some(&archive.index), bytes);
    table.client.create_table(&table.name, &schema, &splits).await.map_err(|it| scratch.failed(it))?;
    let proof = run.unless_stopped(async {
        let began = Instant::now();
        sieve.load(&groups, scratch, run, None).await?;
        let elapsed = checking + began.elapsed();
        let whole: u64 = archive.index.chunks.iter().map(Chunk::bytes).sum();
        let estimate =
            Duration::try_from_secs_f64(elapsed.as_secs_f64() * whole as f64 / bytes as f64).unwrap_or_default();
        let failures = Vec::from_iter(compare(sieve.clone(), groups.concat(), (scratch, &schema), run).await?);
        Ok(Drilled { cells: cells.cells, bytes, elapsed, estimate, failures })
    });
    let (proof, dropped) = (proof.await, table.client.drop_table(&table.name).await);
    proof.and_then(|proof| dropped.map(|()| proof).map_err(|it| scratch.failed(it)))
}

/// The families keep their compression and their encryption.
fn keeping_all(Schema { mut families, .. }: Schema) -> Schema {
    for family in families.values_mut() {
        family.lift_ttl();
        KEEPING_ALL.iter().for_each(|(attribute, value)| family.set(attribute, value));
    }
    let attributes = [(MADE.into(), now().to_string()), ("COMPACTION_ENABLED".into(), "false".into())].into();
    Schema { attributes, families, ..Schema::default() }
}

/// Those of drills that were killed.
async fn drop_abandoned(scratch: &Live) -> Result<()> {
    let (client, own) = (&scratch.table.client, scratch.table.name.to_string());
    let like_it = format!(r"(default:)?\Q{}_\E[0-9a-f]{{8}}", own.rsplit_once('_').map_or("", |(stem, _)| stem));
    for (name, schema) in client.tables(&like_it).await.map_err(|it| scratch.failed(it))? {
        if schema
            .attributes
            .get(MADE)
            .and_then(|it| it.parse().ok())
            .is_some_and(|made: i64| made < now() - ABANDONED_AFTER)
        {
            client.drop_table(&name).await.map_err(|it| scratch.failed(it))?;
        }
    }
    Ok(())
}

async fn compare(
    sieve: Sieve,
    files: Vec<Checked>,
    (scratch, schema): (&Live, &Schema),
    run: &Run,
) -> Result<Option<Error>> {
    let own_run = run.clone();
    let known = blocking(move || {
        let mut known = Known::with_room_for(files.iter().map(|it| it.contents.cells).sum())?;
        for Checked { file, .. } in &files {
            sieve.read(file, &own_run, |cell| known.insert(Hashes::of(&cell)))?;
        }
        Ok(Arc::new(known))
    });
    let (known, mut found, mut same) = (known.await?, 0, 0);
    let mut blocks = Box::pin(scratch.cells(Scan::raw(schema, 0..i64::MAX), || |cells| cells).await?);
    while let Some(cells) = blocks.try_next().await? {
        run.bandwidth.pay(cells.size()).await;
        let known = known.clone();
        let are_known: Vec<_> =
            blocking(move || cells.iter().map(|cell| known.has(Hashes::of(&cell))).collect()).await?;
        found += are_known.len() as u64;
        same += are_known.iter().filter(|it| **it).count() as u64;
    }
    let cause = format!("of the {} cells that were imported it has {same}, and {} others", known.keys(), found - same);
    Ok(((found, same) != (known.keys(), known.keys())).then(|| scratch.error(ErrorKind::Corrupt, cause)))
}
