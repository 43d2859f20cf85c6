//! `howdah diff`.

mod listing;
mod lists;
mod snapshots;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use backup::mirror;
use copy::{Action, Attribute, Change, Mode, Options};
use jiff::tz::{Disambiguation, TimeZone};
use serde_json::json;
use store::{Clock, Place, Result};

use self::listing::Named;
use self::lists::List;
use crate::exit::{Exit, invalid, unwritten};
use crate::report::Finished;
use crate::scope::Scope;
use crate::{log, report, words};

const SOURCE: usize = 0;
const TARGET: usize = 1;

#[derive(clap::Args)]
pub struct Arguments {
    /// A directory or file, which takes the --source options. For a saved `hadoop fs -ls -R`, write listing:FILE, or
    /// listing:FILE#DIR for one directory in it. Or a table: hbase://ZOOKEEPER/TABLE
    #[arg(value_name = "A")]
    source: OsString,

    /// Another, which takes the --target options
    #[arg(value_name = "B")]
    target: OsString,

    /// A and B are restore points of this job or target, by their names or numbers
    #[arg(long, value_name = "JOB|TARGET")]
    of: Option<String>,

    /// Compare two snapshots of one directory as any two trees, instead of showing + - M R
    #[arg(long)]
    trees: bool,

    /// Write the paths that B lacks or that differ, for `copy --files-from`
    #[arg(long, value_name = "FILE")]
    copy_list: Option<PathBuf>,

    /// Write the paths that only B has, for `copy --delete --files-from`
    #[arg(long, value_name = "FILE")]
    delete_list: Option<PathBuf>,

    /// The time zone in which the listing A was printed [default: this host's]
    #[arg(long, visible_alias = "source-timezone", value_name = "ZONE", value_parser = listing::parse_zone)]
    source_zone: Option<TimeZone>,

    /// The same for the listing B
    #[arg(long, visible_alias = "target-timezone", value_name = "ZONE", value_parser = listing::parse_zone)]
    target_zone: Option<TimeZone>,

    /// Ignore owners, modes, ACLs, xattrs and replication
    #[arg(long)]
    content_only: bool,

    #[command(flatten)]
    scope: Scope,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let urls = [&arguments.source, &arguments.target].map(|typed| typed.to_string_lossy());
    if urls.iter().any(|url| backup::tables::is_a_url(url)) {
        let Arguments { of, copy_list, delete_list, scope, .. } = &arguments;
        let has_lists = copy_list.is_some() || delete_list.is_some();
        let others = [("--of", of.is_some()), ("a list", has_lists), ("a choice of paths", scope.needs_the_trees())];
        crate::points::tables::refuse(&others)?;
        let (named, [a, b]) = (scope.jobs.with(Default::default())?, scope.sides.each());
        return crate::hbase::diff::run([named.site(&urls[0], &a)?, named.site(&urls[1], &b)?], as_json).await;
    }
    let (copy_list, delete_list) = arguments.create_lists()?;
    let has_options = arguments.content_only || copy_list.is_some() || delete_list.is_some();
    let is_brief = !(arguments.trees || has_options || arguments.scope.needs_the_trees());
    let (places, differences) = match &arguments.of {
        Some(word) => {
            let ([side, _], names) = (arguments.scope.sides.each(), [&*arguments.source, &*arguments.target]);
            snapshots::of_points(arguments.scope.jobs.find(word)?, &side, names, is_brief).await?
        }
        None => {
            let (a, b) = (arguments.open(SOURCE).await?, arguments.open(TARGET).await?);
            let differences = if is_brief { backup::between_snapshots(&a, &b).await? } else { None };
            ((a, b), differences)
        }
    };
    if let Some(differences) = differences {
        return snapshots::print(&places, differences, as_json);
    }
    let options = Options { mode: Mode::Diff { attributes: !arguments.content_only }, ..Options::default() };
    let own = match arguments.of {
        Some(_) => Vec::new(),
        None => [mirror::own_paths(&places.0).await, mirror::own_paths(&places.1).await].concat(),
    };
    let finished = arguments.scope.run_on(places, [&arguments.source, &arguments.target], own, options).await?;
    let report = &finished.report;
    let mut differences = report.take_changes().collect::<Result<Vec<_>>>()?;
    differences.sort_unstable_by(|a, b| a.path.as_bytes().cmp(b.path.as_bytes()));
    if let Some(list) = copy_list {
        list.write(differences.iter().filter(|change| change.action != Action::Delete))?;
    }
    match delete_list {
        Some(list) if report.is_complete() => {
            list.write(differences.iter().filter(|change| change.action == Action::Delete))?;
        }
        Some(_) => log::note("the delete list is left empty, because not everything could be compared"),
        None => {}
    }
    let exit = match Exit::of_report(report) {
        Exit::Done if !differences.is_empty() => Exit::Failed,
        exit => exit,
    };
    print(&finished, &differences, exit, as_json).map(|()| exit)
}

impl Arguments {
    fn create_lists(&self) -> Result<(Option<List>, Option<List>)> {
        let sides =
            [&self.source, &self.target].map(|typed| Named::parse(typed).map_or(Path::new(typed), |it| it.file));
        let mut others: Vec<_> = sides.into_iter().chain(self.scope.files_from.as_deref()).collect();
        let copy_list = self.copy_list.as_deref().map(|path| List::create(path, &others)).transpose()?;
        others.extend(self.copy_list.as_deref());
        Ok((copy_list, self.delete_list.as_deref().map(|path| List::create(path, &others)).transpose()?))
    }

    async fn open(&self, side: usize) -> Result<Place> {
        let typed = [&self.source, &self.target][side];
        let Some(named) = Named::parse(typed) else {
            listing::hint_if_it_resembles_one(typed);
            return self.scope.sides_for([typed; 2])?[side].resolve_tree(typed).await;
        };
        let invalid = |cause: &str| Err(invalid(cause).at(typed.display()));
        if self.scope.checksum {
            return invalid("a listing has no checksums; leave out --checksum, or name the tree itself");
        }
        let zone = [&self.source_zone, &self.target_zone][side].clone().unwrap_or_else(TimeZone::system);
        // A time that could be either must not make a true copy look older than its source.
        let repeated_hour = [Disambiguation::Earlier, Disambiguation::Later][side];
        let listing = named.read(&Clock { zone, repeated_hour })?;
        if listing.may_be_cut_short {
            let doubt = "its last line has no line end, so it may be cut short; if it is whole, add one";
            if self.delete_list.is_some() {
                return invalid(doubt);
            }
            tracing::warn!("{}: {doubt}", typed.display());
        }
        log::line(format_args!("{} is {}", ["A", "B"][side], listing.place));
        Ok(listing.place)
    }
}

fn print(finished: &Finished, differences: &[Change], exit: Exit, as_json: bool) -> Result<()> {
    let report = &finished.report;
    let out = &mut BufWriter::new(io::stdout());
    if as_json {
        let listed = differences.iter().map(|change| Ok(report::change_json(change, "difference", label(change))));
        report::print_object(
            out,
            finished,
            exit as u8,
            json!({ "same": report.counts.unchanged.get() }),
            Some(("differences", listed)),
        )?;
    } else {
        for change in differences {
            writeln!(out, "{:<12}{}", label(change), report::subject(change)).map_err(unwritten)?;
        }
    }
    out.flush().map_err(unwritten)?;
    if !as_json {
        report::print_failures(finished)?;
        if report.is_complete() {
            let differences = words::count(differences.len() as u64, "difference", "differences");
            log::line(format_args!(
                "{differences}; {} the same",
                words::count(report.counts.unchanged.get(), "file", "files")
            ));
        }
    }
    report::print_error(report);
    Ok(())
}

fn label(change: &Change) -> &'static str {
    match &change.action {
        Action::Create => "only-in-a",
        Action::Delete => "only-in-b",
        Action::Replace | Action::Append => "content",
        Action::Displace(_) => "kind",
        Action::Update(attributes) if attributes == &[Attribute::Time] => "newer",
        Action::Update(_) => "attributes",
    }
}
