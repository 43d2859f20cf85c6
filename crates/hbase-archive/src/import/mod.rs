//! Writes archived cells to a table. Nothing is written until all files have been checked, and the table too.

pub(crate) mod load;
pub(crate) mod source;
pub(crate) mod target;

use hbase::Schema;
use store::{Error, ErrorKind, Result};

use self::load::{Sieve, sum};
pub use self::source::Source;
use crate::spread::{Briefing, Delegation};
use crate::{Contents, Index, Live, Run, now, timestamp};

pub struct Request {
    pub source: Source,
    pub target: Live,
    pub from: Option<i64>,
    pub to: Option<i64>,
    /// Whether the rest is written, if the range has gaps or damaged files.
    pub takes_a_part: bool,
    pub cell_ttl: CellTtl,
    pub dry_run: bool,
}

/// What to do with the TTLs that cells have of their own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CellTtl {
    /// They are kept, and the import is refused if one has run out.
    Unsaid,
    Keep,
    Drop,
}

#[derive(Default)]
pub struct Imported {
    /// These three are what was written, or in a dry run would be.
    pub files: u64,
    pub bytes: u64,
    pub contents: Contents,
    pub is_created: bool,
    /// Whether gaps or damage have kept it from writing anything.
    pub is_held_back: bool,
    /// Gaps, damaged files and incomplete chunks.
    pub failures: Vec<Error>,
    pub notes: Vec<String>,
}

pub async fn run(request: &Request, run: &Run) -> Result<Imported> {
    run.unless_stopped(Box::pin(import(request, run))).await
}

async fn import(request: &Request, run: &Run) -> Result<Imported> {
    let Request { source, target, from, to, .. } = request;
    let (selection, existing) = (source.select(*from, *to).await?, target.schema().await?);
    let sieve =
        Sieve { span: from.unwrap_or(0)..to.unwrap_or(i64::MAX), drops_cell_ttl: request.cell_ttl == CellTtl::Drop };
    let mut done = Imported { failures: selection.gaps, ..Imported::default() };
    let is_tried = done.failures.is_empty() || request.takes_a_part;
    let briefing = Briefing::Import { table: target.location.to_string(), sieve: sieve.clone() };
    let delegation = run.crew.as_ref().map(|crew| Delegation::new(crew, &briefing, run));
    let (groups, damage) =
        sieve.check_all(if is_tried { selection.groups } else { Vec::new() }, run, delegation.as_ref()).await?;
    done.failures.extend(damage);
    if !done.failures.is_empty() && !request.takes_a_part {
        return Ok(Imported { is_held_back: true, ..done });
    }
    done.failures.extend(selection.incomplete);
    let sizes = Vec::from_iter(groups.iter().flatten().filter_map(|it| Some(it.file.recorded.as_ref()?.bytes)));
    (done.files, done.bytes, done.contents) = (sizes.len() as u64, sizes.iter().sum(), sum(&groups));

    let saved = source.archive.as_ref().map(|archive| &archive.index);
    if saved.is_none() && done.contents.cells == 0 && done.failures.is_empty() && from.or(*to).is_some() {
        return Err(source
            .place
            .error(ErrorKind::NotFound, "it has no cells of that range; check --from, --to and --zone"));
    }
    if done.contents.first_expiry.is_some_and(|expiry| expiry < now()) && request.cell_ttl == CellTtl::Unsaid {
        let advice = "add --cell-ttl drop to bring them back, or --cell-ttl keep to leave them expired";
        return Err(source
            .place
            .refusal(format_args!("some of its cells have a TTL of their own that has run out; {advice}")));
    }
    let schema = existing.as_ref().or(saved.map(|index| &index.schema));
    if done.contents.markers > 0
        && schema.iter().flat_map(|it| it.families.values()).any(|it| it.is_on("NEW_VERSION_BEHAVIOR"))
    {
        done.notes.push("the order of writes is not archived, so a marker also hides what was written after it".into());
    }
    match existing {
        Some(schema) => check_fit(&schema, saved, target, &mut done)?,
        None => create(request, saved, &mut done).await?,
    }
    if !request.dry_run {
        sieve.load(&groups, target, run, delegation.as_ref()).await?;
    }
    Ok(done)
}

fn check_fit(schema: &Schema, saved: Option<&Index>, target: &Live, done: &mut Imported) -> Result<()> {
    let (cells, table) = (&done.contents, &target.table.name);
    let way_out = "import into a table that does not exist yet, which is made to fit";
    if let Some(family) = cells.oldest.keys().find(|family| !schema.families.contains_key(*family)) {
        return Err(target.error(ErrorKind::Invalid, format!("it has no family {family}; add that, or {way_out}")));
    }
    if let Some(family) = target::expiring(schema, cells, now()).first() {
        let cause = format!(
            "refused: the TTL of the family {family} would hide cells as old as {:.0}, and HBase would then drop them; \
             {way_out}, or first lift the TTL: alter '{table}', NAME => '{family}', TTL => 'FOREVER'",
            timestamp(cells.oldest[*family])
        );
        return Err(target.error(ErrorKind::Refused, cause));
    }
    for (name, family) in
        saved.iter().flat_map(|index| &index.schema.families).filter(|it| cells.oldest.contains_key(it.0))
    {
        let (own, saved) = (schema.families[name].versions(), family.versions());
        done.notes.extend(
            (own < saved).then(|| format!("the family {name} keeps {own} versions, and the archived one kept {saved}")),
        );
    }
    Ok(())
}

async fn create(
    Request { source, target, dry_run, .. }: &Request,
    saved: Option<&Index>,
    done: &mut Imported,
) -> Result<()> {
    let mut schema = target::with_all_families(saved, &done.contents);
    if schema.families.is_empty() {
        return Err(source
            .place
            .error(ErrorKind::NotFound, "it has no cells of that range, and no schema for a table"));
    }
    for name in target::expiring(&schema, &done.contents, now()) {
        schema.families.entry(name.into()).or_default().lift_ttl();
        done.notes.push(format!("the family {name} gets no TTL, since the cells are older than the saved one"));
    }
    done.notes.extend(
        saved.is_none().then(|| "no schema is saved, so the table gets one region and keeps all versions".into()),
    );
    done.notes.extend(
        target::isolate(&mut schema).into_iter().map(|it| format!("the new table is made without the saved {it}")),
    );
    done.is_created = true;
    if *dry_run {
        return Ok(());
    }
    let (table, splits) = (&target.table, target::splits(saved, done.bytes));
    table.client.create_table(&table.name, &schema, &splits).await.map_err(|error| match target.failed(error) {
        error if error.kind == ErrorKind::Other => {
            Error { cause: error.cause + "; create the table yourself, and run again", ..error }
        }
        error => error,
    })
}
