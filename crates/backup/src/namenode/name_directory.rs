//! Writes a directory that a stock NameNode starts from. It appears whole, on disk, or not at all.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, chown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{Stream, TryStreamExt};
use jiff::Timestamp;
use metadata::edits::{Deed, Layout, segment_that_allocates};
use metadata::image::Scan;
use metadata::{image_name, segment_name};
use store::{Error, ErrorKind, Pieces, Result};

use super::block_ids::LastBlocks;
use super::{Batches, Held, translate};
use crate::Watch;

const STAGING: &str = ".howdah-restore";
/// A name directory is often a file system of its own.
const HARMLESS: [&str; 2] = ["lost+found", STAGING];
const UNNAMED: &str = "edits";

pub(super) struct Contents {
    pub held: Arc<Held>,
    pub image: Pieces,
    /// From the image on, through the `last`.
    pub edits: Batches,
    pub last: u64,
    pub later_blocks: LastBlocks,
}

pub struct Written {
    pub bytes: u64,
    pub edits: u64,
    /// The next block gets an id above this. Before Hadoop 2.1 ids are random.
    pub last_block: Option<i64>,
}

struct Staging<'a> {
    current: PathBuf,
    watch: &'a Watch,
    bytes: u64,
}

struct Output(BufWriter<File>, PathBuf);

fn failure(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        Error::new(ErrorKind::Other, format_args!("{error}; check its permissions and its free space"))
            .at(path.display())
    }
}

pub(super) fn check_is_empty(directory: &Path) -> Result<()> {
    let entries = match fs::read_dir(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(failure(directory))?,
    };
    let cause = "refused: it is not empty; move what is there aside, and keep it, since it may have newer edits than any backup";
    match entries.iter().all(|entry| HARMLESS.iter().any(|name| entry.file_name() == *name)) {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::Refused, cause).at(directory.display())),
    }
}

/// It blocks.
pub(super) fn write(directory: &Path, contents: Contents, watch: &Watch) -> Result<Written> {
    let (failed, staging) = (failure(directory), directory.join(STAGING));
    let made = Vec::from_iter(directory.ancestors().take_while(|it| !it.exists()));
    directory.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| make(directory)).map_err(&failed)?;
    let lock = File::open(directory).map_err(&failed)?;
    lock.try_lock().map_err(|_| {
        Error::new(ErrorKind::Refused, "refused: another restore is writing it; let that end").at(directory.display())
    })?;
    check_is_empty(directory)?;
    // What a killed restore has left.
    let _ = fs::remove_dir_all(&staging);
    let written = fill(&staging, contents, watch)
        .and_then(|written| publish(&staging, directory, &made).map(|()| written).map_err(&failed));
    if written.is_err() {
        let _ = (fs::remove_dir_all(&staging), made.iter().try_for_each(fs::remove_dir));
    }
    written
}

fn make(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

fn fill(
    staging: &Path,
    Contents { held, image, edits, last, mut later_blocks }: Contents,
    watch: &Watch,
) -> Result<Written> {
    let mut files = Staging { current: staging.join("current"), watch, bytes: 0 };
    make(&files.current).map_err(failure(staging))?;
    files.put("VERSION", held.storage.version_file().as_bytes())?;
    files.image(&held, image)?;
    held.image.blocks.iter().for_each(|block| later_blocks.see(*block));
    let layout = files.edits(&held, edits, last, &mut later_blocks)?;
    let blocks = later_blocks.raised(layout, Timestamp::now());
    if held.has_txids() {
        // Only the id: by its old generation stamp, Hadoop 3 knows the blocks that are newer than this moment.
        let (segment, end) =
            if blocks.is_empty() { (Vec::new(), last) } else { segment_that_allocates(layout, last + 1, &blocks) };
        (end > last).then(|| files.put(&segment_name(&(last + 1..=end)), &segment)).transpose()?;
        // Without it, a NameNode starts even if the last segments are missing.
        files.put("seen_txid", format!("{end}\n").as_bytes())?;
    } else {
        // It keeps releases before 0.13 out, and Hadoop 1 insists on it.
        make(&staging.join("image")).map_err(failure(staging))?;
        files.put("../image/fsimage", &layout.0.to_be_bytes())?;
    }
    Ok(Written { bytes: files.bytes, edits: last - held.checkpoint, last_block: blocks.first().copied() })
}

/// What root restores into a directory of the NameNode's user becomes that user's.
fn publish(staging: &Path, directory: &Path, made: &[&Path]) -> io::Result<()> {
    let (owner, mut parts) = (directory.metadata()?, fs::read_dir(staging)?.collect::<io::Result<Vec<_>>>()?);
    let is_for_another = staging.metadata()?.uid() == 0 && owner.uid() != 0;
    // A NameNode takes the directory for formatted once it has `current`.
    parts.sort_by_key(|part| part.file_name() == "current");
    for part in parts {
        let paths = fs::read_dir(part.path())?.map(|file| Ok(file?.path())).chain([Ok(part.path())]);
        for path in paths.filter(|_| is_for_another).collect::<io::Result<Vec<_>>>()? {
            chown(path, Some(owner.uid()), Some(owner.gid()))?;
        }
        File::open(part.path())?.sync_all()?;
        fs::rename(part.path(), directory.join(part.file_name()))?;
    }
    fs::remove_dir(staging)?;
    directory.ancestors().take(made.len() + 1).try_for_each(|it| File::open(it)?.sync_all())
}

impl Staging<'_> {
    fn create(&self, name: &str) -> Result<Output> {
        let path = self.current.join(name);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path).map_err(failure(&path))?;
        Ok(Output(BufWriter::with_capacity(1 << 20, file), path))
    }

    fn write(&mut self, Output(file, path): &mut Output, bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len() as u64;
        file.write_all(bytes).map_err(failure(path))
    }

    fn put(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let mut output = self.create(name)?;
        self.write(&mut output, bytes).and_then(|()| output.close(None))
    }

    fn next<T>(&self, stream: &mut (impl Stream<Item = Result<T>> + Unpin)) -> Result<Option<T>> {
        tokio::runtime::Handle::current().block_on(copy::unless_interrupted(&self.watch.interrupt, stream.try_next()))
    }

    fn image(&mut self, held: &Held, mut pieces: Pieces) -> Result<()> {
        let name = if held.has_txids() { image_name(held.checkpoint) } else { "fsimage".into() };
        let (mut output, mut scan, progress) = (self.create(&name)?, Scan::default(), &self.watch.progress);
        progress.bytes_planned.add(held.image.bytes);
        while let Some(piece) = self.next(&mut pieces)? {
            self.write(&mut output, piece.data())?;
            scan.feed(piece.data().clone());
            progress.bytes_done.add(piece.len() as u64);
        }
        scan.finish(Some(&held.image.md5)).map_err(|error| translate(error).at(&name))?;
        output.close(None)?;
        let digest = format!("{} *{name}\n", held.image.md5);
        if held.has_txids() { self.put(&format!("{name}.md5"), digest.as_bytes()) } else { Ok(()) }
    }

    /// Each segment is a file again, so that the next backup finds the history unchanged. Returns the last layout.
    fn edits(&mut self, held: &Held, mut edits: Batches, last: u64, blocks: &mut LastBlocks) -> Result<Layout> {
        let (mut next, mut layout, mut open) = (held.checkpoint + 1, held.image.layout, None::<(u64, Output)>);
        let close = |open: Option<(u64, Output)>, next: u64| match open {
            Some((first, output)) => output.close(held.has_txids().then(|| segment_name(&(first..=next - 1)))),
            None => Ok(()),
        };
        while let Some(batch) = self.next(&mut edits)?.filter(|batch| *batch.txids().start() == next) {
            for edit in batch.edits() {
                match edit.deed() {
                    Deed::BeginSegment => close(open.take(), next)?,
                    Deed::AllocateBlock(block) => blocks.see(block),
                    _ => {}
                }
                let (_, output) = match &mut open {
                    Some(open) => open,
                    None => open.insert((next, self.begin_log(edit.layout)?)),
                };
                self.write(output, edit.bytes)?;
                (next, layout) = (next + 1, edit.layout);
            }
        }
        if next <= last {
            return Err(Error::new(
                ErrorKind::Corrupt,
                format!("there is a gap in the edits, from transaction {next} on"),
            ));
        } else if open.is_none() && !held.has_txids() {
            open = Some((next, self.begin_log(layout)?));
        }
        close(open, next).map(|()| layout)
    }

    fn begin_log(&mut self, layout: Layout) -> Result<Output> {
        let mut output = self.create(UNNAMED)?;
        self.write(&mut output, &layout.header()).map(|()| output)
    }
}

impl Output {
    fn close(self, new_name: Option<String>) -> Result<()> {
        let Output(file, path) = self;
        let closed = file.into_inner().map_err(io::Error::from).and_then(|file| file.sync_all());
        let renamed = |()| new_name.map_or(Ok(()), |name| fs::rename(&path, path.with_file_name(name)));
        closed.and_then(renamed).map_err(failure(&path))
    }
}
