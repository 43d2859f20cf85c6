//! `-diff` and `-rdiff`.
//!
//! A snapshot's name proves nothing about what the target holds. So the diff only says what to rename and what is new,
//! and the trees are then compared.

use std::sync::Arc;

use copy::{
    Action, Attribute, CancellationToken, Change, Comparison, ComparisonByPath, Filter, Mode, Options, SnapshotDiff,
};
use store::{Detail, Difference, ErrorKind, Name, Path, Place, Result as StoreResult};

use crate::Arguments;
use crate::exit::{Code, Result};
use crate::file_systems::{FileSystems, Uri};
use crate::hazards::ON_PURPOSE;
use crate::layout::Target;
use crate::sources::Found;

pub(crate) struct ByDiff {
    /// The snapshot that the target is to equal.
    pub source: Found,
    /// The directory that it is a snapshot of.
    pub live: Uri,
    pub diff: SnapshotDiff,
    /// The source's and the target's snapshots that are taken to be alike.
    pub bases: [Place; 2],
}

/// Nothing stands for the live tree.
type Snapshot = Option<Name>;

impl ByDiff {
    pub async fn plan(
        arguments: &Arguments,
        systems: &FileSystems,
        target: &Target,
        is_resumed: bool,
    ) -> Result<Option<ByDiff>> {
        let Some((from, to)) = arguments.pair("diff").or(arguments.pair("rdiff")) else { return Ok(None) };
        let (from, to, is_reversed) = (snapshot(from)?, snapshot(to)?, arguments.has("rdiff"));
        let [source] = &arguments.sources[..] else {
            return Err(Code::Failed.because("a diff has one source; name that directory before the target"));
        };
        let live = systems.uri(source)?;
        let source = systems.place(&live)?;
        if !is_resumed {
            check_unchanged(target, &from).await?;
        }
        let (history, earlier, later) = if is_reversed { (&target.place, &to, &from) } else { (&source, &from, &to) };
        let (before, after) = (find(history, earlier).await?, find(history, later).await?);
        if later.is_some() && (earlier.is_none() || before.modified > after.modified) {
            let order =
                if is_reversed { "-rdiff takes the newer one first" } else { "-diff takes the older one first" };
            return Err(
                Code::Failed.because(format_args!("the snapshots of {history} are in the wrong order; {order}"))
            );
        }
        let differences = differences(history, earlier, later).await?;
        let diff = if is_reversed { SnapshotDiff::backwards(differences) } else { SnapshotDiff::forwards(differences) };
        let (uri, entry) = (live.join(&path_of(&to)), find(&source, &to).await?);
        let bases = [&source, &target.place].map(|side| side.join(&path_of(earlier)));
        Ok(Some(ByDiff { source: Found { place: source.join(&path_of(&to)), uri, entry }, live, diff, bases }))
    }
}

/// DistCp deletes only what the diff names. Making the target equal would delete what it alone has always had too.
pub(crate) async fn check_extras([source, target]: [Place; 2], filter: Filter, stop: &CancellationToken) -> Result<()> {
    if source.to_string() == target.to_string() || source.stat(Detail::Brief).await?.is_none() {
        return Ok(());
    }
    let (mode, comparison) = (Mode::Diff { attributes: false }, Comparison::Existence);
    let options = Options { mode, comparison, filter, ..Options::default() };
    let report = copy::run(source.clone(), target.clone(), options, Arc::default(), stop).await;
    let is_extra = |change: &StoreResult<Change>| change.as_ref().map_or(true, |it| it.action == Action::Delete);
    let Some(extra) = report.take_changes().find(is_extra).transpose()? else {
        return report.error.map_or(Ok(()), |error| Err(error.into()));
    };
    Err(Code::Failed.because(format_args!(
        "refused: {target} has paths that {source} lacks, such as {}, so DistCp would have left the two unequal. To keep \
         them, add them to -filters; to delete them, put -D{ON_PURPOSE}=true first",
        extra.path
    )))
}

/// What the diff does not name is taken on trust where the listings agree, if the target has been getting its times.
pub(crate) fn options(diff: Arc<SnapshotDiff>, options: Options) -> Options {
    let (usual, keeps_times) = (options.comparison, options.keeping.has(Attribute::Time));
    let untouched = if usual == Comparison::Checksum && keeps_times { Comparison::SizeAndTime } else { usual };
    let comparison =
        ComparisonByPath { diff, untouched, modified: usual, created: Comparison::Nothing, ..Default::default() };
    Options { comparison_by_path: Some(Arc::new(comparison)), ..options }
}

fn snapshot(text: &str) -> Result<Snapshot> {
    let invalid = || Code::Invalid.because(format_args!("{text:?} is no snapshot; write its name alone, or . for now"));
    (text != ".").then(|| Name::new(text).ok_or_else(invalid)).transpose()
}

fn path_of(snapshot: &Snapshot) -> Path {
    snapshot.iter().flat_map(|name| [Name::own(".snapshot"), name.clone()]).collect()
}

async fn find(directory: &Place, snapshot: &Snapshot) -> Result<store::Entry> {
    let place = directory.join(&path_of(snapshot));
    let missing = || Code::Invalid.because(format_args!("{place} doesn't exist; check the snapshot's name"));
    place.stat(Detail::Brief).await?.ok_or_else(missing)
}

async fn differences(directory: &Place, from: &Snapshot, to: &Snapshot) -> StoreResult<Vec<Difference>> {
    let unsupported = || directory.error(ErrorKind::Unsupported, "it has no snapshots; use -update -delete instead");
    directory.store.snapshots().ok_or_else(unsupported)?.differences(&directory.path, from.as_ref(), to.as_ref()).await
}

async fn check_unchanged(target: &Target, snapshot: &Snapshot) -> Result<()> {
    let changes = differences(&target.place, snapshot, &None).await?;
    let Some(example) = changes.iter().map(Difference::path).max_by_key(|path| path.as_bytes().len()) else {
        return Ok(());
    };
    Err(Code::Failed.because(format_args!(
        "{} has changed since {}, as at {}; go back with -rdiff, or compare the whole trees with -update -delete",
        target.uri,
        path_of(snapshot),
        target.uri.join(example)
    )))
}
