//! What `copy` and `diff` share: which files count, how they are compared, and running the engine.

use std::fs::File;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use copy::{Filter, Options, Progress, Report, Selection};
use store::{Error, ErrorKind, Place, Result};

use crate::{interrupt, progress};

#[derive(clap::Args)]
pub struct Scope {
    /// Compare checksums and xattrs even where size and time are equal
    #[arg(short, long)]
    checksum: bool,

    /// Leave matching paths alone on both sides. A glob without a slash matches a name at any depth
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Take only matching paths and what is under them. --exclude wins
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,

    /// Take only the paths in this file, one a line and relative to the source; - is standard input
    #[arg(long, value_name = "FILE")]
    files_from: Option<PathBuf>,

    /// Read at most this much a second in all, such as 100MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_rate)]
    bandwidth: Option<NonZeroU64>,
}

pub struct Finished {
    pub source: Place,
    pub target: Place,
    pub report: Report,
    pub elapsed: Duration,
}

impl Scope {
    /// `options` has what is particular to the command.
    pub async fn run(&self, source: Place, target: Place, options: Options) -> Result<Finished> {
        let options = Options {
            checksum: self.checksum,
            filter: Filter::new(&self.exclude, &self.include)?,
            selection: self.files_from.as_ref().map(|list| read_list(list, &source).map(Arc::new)).transpose()?,
            bandwidth: self.bandwidth,
            ..options
        };
        let (began, counts, interrupt) = (Instant::now(), Arc::<Progress>::default(), interrupt::listen()?);
        let (from, to, shared) = (source.clone(), target.clone(), counts.clone());
        // On a worker, the run hands out its tasks without waking another thread for each.
        let run = tokio::spawn(async move { copy::run(from, to, options, shared, &interrupt).await });
        let report = tokio::select! {
            report = run => report.map_err(|panic| Error::new(ErrorKind::Other, panic))?,
            never = progress::show(&counts) => match never {},
        };
        Ok(Finished { source, target, report, elapsed: began.elapsed() })
    }
}

fn read_list(list: &std::path::Path, source: &Place) -> Result<Selection> {
    let selection = match list.to_str() {
        Some("-") => Selection::read(std::io::stdin(), source),
        _ => File::open(list)
            .map_err(|error| Error::new(ErrorKind::Invalid, error))
            .and_then(|it| Selection::read(it, source)),
    };
    selection.map_err(|error| error.at(format_args!("--files-from {}", list.display())))
}

fn parse_rate(text: &str) -> Result<NonZeroU64, &'static str> {
    let size = text.trim().trim_end_matches("/s");
    // DistCp takes a bare number for MiB, and others for bytes.
    let has_unit = size.ends_with(|last: char| last.is_ascii_alphabetic());
    let rate = size.parse::<ByteSize>().ok().filter(|_| has_unit).and_then(|size| NonZeroU64::new(size.as_u64()));
    rate.ok_or("write a number of bytes above zero with its unit, such as 100MiB or 1.5GB")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_needs_its_unit_and_takes_it_as_people_type_it() {
        for text in ["100MiB", "100mib", "100 MiB/s", "100Mi", " 104857600B "] {
            assert_eq!(parse_rate(text).unwrap().get(), 100 << 20, "{text}");
        }
        for text in ["100", "0MiB", "-1MiB", "fast", "100Mbit", ""] {
            assert!(parse_rate(text).is_err(), "{text}");
        }
    }
}
