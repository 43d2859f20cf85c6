//! What `copy` and `diff` share: which files count, how they are compared, and running the engine.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use copy::{Comparison, Filter, Options, Selection};
use store::{Place, Result};

use crate::exit::invalid;
use crate::jobs::JobsFile;
use crate::on_yarn::cabin;
use crate::patterns;
use crate::rate::Rate;
use crate::report::Finished;
use crate::side::{Side, Sides};
use crate::watch::watch;

#[derive(clap::Args)]
pub struct Scope {
    /// Compare checksums and xattrs even where size and time are equal
    #[arg(short, long)]
    pub checksum: bool,

    /// Leave matching paths alone on both sides. A glob without a slash matches a name at any depth
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Take only matching paths and what is under them. --exclude wins
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,

    /// Take only the paths in this file, one a line and relative to the source; - is standard input
    #[arg(long, value_name = "FILE")]
    pub files_from: Option<PathBuf>,

    #[command(flatten)]
    rate: Rate,

    #[command(flatten)]
    pub jobs: JobsFile,
    #[command(flatten)]
    pub sides: Sides,
}

impl Scope {
    /// Whether it asks for more, or less, than a snapshot diff tells.
    pub fn needs_the_trees(&self) -> bool {
        self.checksum || self.files_from.is_some() || !self.exclude.is_empty() || !self.include.is_empty()
    }

    /// Each with the settings of the cluster that its URL names.
    pub fn sides_for(&self, urls: [&OsStr; 2]) -> Result<[Side; 2]> {
        let (named, sides) = (self.jobs.with(Default::default())?, self.sides.each());
        Ok([0, 1].map(|n| named.side_for(&urls[n].to_string_lossy(), &sides[n])))
    }

    /// `options` has what is particular to the command.
    pub async fn run(&self, typed: [&OsStr; 2], options: Options) -> Result<Finished> {
        let [from, to] = self.sides_for(typed)?;
        self.run_on((from.resolve_tree(typed[0]).await?, to.resolve_tree(typed[1]).await?), typed, Vec::new(), options)
            .await
    }

    pub async fn run_on(
        &self,
        (source, target): (Place, Place),
        typed: [&OsStr; 2],
        left_out: Vec<store::Path>,
        options: Options,
    ) -> Result<Finished> {
        self.sides.each()[0].check_as_of(&[&source, &target])?;
        let tops =
            [typed.map(|typed| typed.display().to_string()), [&source, &target].map(|top| format!("/{}", top.path))];
        patterns::check_relative(self.exclude.iter().chain(&self.include), tops.as_flattened())?;
        let options = Options {
            comparison: if self.checksum { Comparison::Checksum } else { Comparison::SizeAndTime },
            filter: Filter::new(&self.exclude, &self.include)?.and_trees(left_out),
            selection: self
                .files_from
                .as_ref()
                .map(|list| read_list(list, &source, typed[0].as_bytes()).map(Arc::new))
                .transpose()?,
            bandwidth: self.rate.limit(),
            crew: cabin::crew(),
            ..options
        };
        let (began, from, to) = (Instant::now(), source.clone(), target.clone());
        let report =
            watch(|watch| async move { copy::run(from, to, options, watch.progress, &watch.interrupt).await }).await?;
        Ok(Finished { source: source.into(), target, report, elapsed: began.elapsed() })
    }
}

fn read_list(list: &std::path::Path, source: &Place, typed: &[u8]) -> Result<Selection> {
    with_list(list, |lines| Selection::read(lines, source, typed))
}

pub fn with_list<T>(list: &std::path::Path, read: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
    let outcome = match cabin::get().and_then(|cabin| cabin.papers.list.as_deref()).unwrap_or(list) {
        file if file.as_os_str() == "-" => read(&mut io::stdin()),
        file => File::open(file).map_err(invalid).and_then(|mut it| read(&mut it)),
    };
    outcome.map_err(|error| error.at(format_args!("--files-from {}", list.display())))
}
