//! `-xtrack`: sorted listings of the sources and the target, as the SequenceFiles that DistCp writes.

use std::fs::File;
use std::io::{self, BufWriter};

use copy::Source;
use hadoop::sequence_file::{self, TEXT, put_text};
use store::{Detail, Entry, Error, ErrorKind, Name, Path, Result, Time};

use crate::file_systems::Uri;

const VALUE_CLASS: &str = "org.apache.hadoop.tools.CopyListingFileStatus";

enum Step {
    Write(Path, Box<Entry>),
    Descend(Path),
}

/// `uri_of` gives nothing for a path that is filtered out. Keys such as `/a/b` are in the order of their bytes.
pub(crate) async fn write(file: &std::path::Path, tree: &Source, uri_of: impl Fn(&Path) -> Option<Uri>) -> Result<()> {
    let unwritten = |error: io::Error| Error::new(ErrorKind::Other, error).at(file.display());
    let out = BufWriter::new(File::create(file).map_err(unwritten)?);
    let mut writer = sequence_file::Writer::new(out, TEXT, VALUE_CLASS).map_err(unwritten)?;
    let top = tree.join(&Path::default()).entry(Detail::Brief).await?;
    let mut pending = Vec::from_iter(top.is_directory().then(|| Step::Descend(Path::default())));
    pending.push(Step::Write(Path::default(), Box::new(top)));
    while let Some(step) = pending.pop() {
        match step {
            Step::Descend(path) => pending.extend(steps_in(tree, &path).await?.into_iter().rev()),
            Step::Write(path, entry) => {
                let Some(uri) = uri_of(&path) else { continue };
                let mut key = Vec::new();
                put_text(&mut key, &if path.is_top() { Vec::new() } else { [b"/", path.as_bytes()].concat() });
                writer.append(&key, &status(&uri, &entry)).map_err(unwritten)?;
            }
        }
    }
    writer.finish().map_err(unwritten)
}

/// What is in a directory sorts as its name with a slash, which puts `a.txt` between `a` and `a/b`.
async fn steps_in(tree: &Source, directory: &Path) -> Result<Vec<Step>> {
    let (mut listing, mut steps) = (tree.list(directory, Detail::Brief, |_: &Name| ()), Vec::new());
    while let Some((name, entry)) = listing.next().await? {
        if !copy::is_run_directory(&name) {
            let path = directory.child(&name);
            steps.extend(entry.is_directory().then(|| ([name.as_bytes(), b"/"].concat(), Step::Descend(path.clone()))));
            steps.push((name.as_bytes().to_vec(), Step::Write(path, Box::new(entry))));
        }
    }
    steps.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(steps.into_iter().map(|(_, step)| step).collect())
}

fn status(uri: &Uri, entry: &Entry) -> Vec<u8> {
    let millis = |time: Time| (time.in_units(Time::MILLISECOND) as i64).to_be_bytes();
    let (replication, block_size) = entry.layout.map_or((0, 0), |layout| (layout.replication, layout.block_size));
    let mut out = Vec::new();
    put_text(&mut out, uri.text().as_bytes());
    out.extend(entry.size.to_be_bytes());
    out.push(entry.is_directory().into());
    out.extend(replication.to_be_bytes());
    out.extend(block_size.to_be_bytes());
    out.extend([entry.modified, entry.accessed.unwrap_or_default()].map(millis).as_flattened());
    out.extend((entry.mode & 0o1777).to_be_bytes());
    put_text(&mut out, entry.owner.as_bytes());
    put_text(&mut out, entry.group.as_bytes());
    // No ACL, no xattrs, and one chunk that is the whole file.
    out.extend((-1i8).to_be_bytes());
    out.extend((-1i32).to_be_bytes());
    out.extend([0, entry.size].map(u64::to_be_bytes).as_flattened());
    out
}
