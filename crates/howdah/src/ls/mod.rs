//! `howdah ls`.

mod table;

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, BufWriter, Write};

use futures_util::future::try_join_all;
use store::{Detail, Entry, ErrorKind, Listing, Name, Path, Place, Result};

use self::table::Table;
use crate::exit::{Exit, unwritten};
use crate::jobs::JobsFile;
use crate::log;
use crate::side::Side;

/// Hadoop fits the columns of a recursive listing to this many entries at a time.
const GROUP: usize = 100;
/// Subdirectories whose first pages are fetched together.
const READ_AHEAD: usize = 16;

#[derive(clap::Args)]
pub struct Arguments {
    /// hdfs://HOST:PORT/PATH, hdfs://NAMESERVICE/PATH or a local path
    #[arg(value_name = "URL", required = true)]
    urls: Vec<OsString>,

    /// List subdirectories too
    #[arg(short = 'R', long)]
    recursive: bool,

    #[command(flatten)]
    jobs: JobsFile,
    #[command(flatten)]
    side: Side,
}

/// A directory that is being printed.
struct Level {
    path: Path,
    listing: Listing,
    group: VecDeque<(Name, Entry)>,
    /// The listings of the group's next subdirectories.
    ahead: VecDeque<Result<Listing>>,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let named = arguments.jobs.with(Default::default())?;
    let open = async |url: &OsString| named.side_for(&url.to_string_lossy(), &arguments.side).resolve_tree(url).await;
    let places = try_join_all(arguments.urls.iter().map(open)).await?;
    places.iter().try_for_each(|place| arguments.side.check_as_of(&[place]))?;
    let mut table = Table::new(BufWriter::with_capacity(64 << 10, io::stdout()), as_json);
    let mut exit = Exit::Done;
    let mut failed = |error: store::Error| {
        if error.kind == ErrorKind::Unreachable || error.cause.is_empty() {
            return Err(error);
        }
        log::note(error);
        exit = Exit::Failed;
        Ok(())
    };
    for (url, place) in arguments.urls.iter().zip(places) {
        table.begin(url);
        list(&mut table, &place, arguments.recursive, &mut failed).await.or_else(&mut failed)?;
    }
    table.end().map_err(unwritten)?;
    Ok(exit)
}

async fn list(
    table: &mut Table<impl Write>,
    top: &Place,
    recursive: bool,
    failed: &mut impl FnMut(store::Error) -> Result<()>,
) -> Result<()> {
    let entry = top.entry(Detail::Brief).await?;
    if !entry.is_directory() {
        table.fit([&entry]);
        return table.row(&Path::default(), &entry).map_err(unwritten);
    }
    if !recursive {
        return list_one(table, top).await;
    }
    let mut levels = vec![Level::new(Path::default(), top.list(Detail::Brief))];
    while let Some(level) = levels.last_mut() {
        match level.print_until_directory(table, top).await {
            Ok(Some((path, Ok(listing)))) => levels.push(Level::new(path, listing)),
            Ok(Some((_, Err(error)))) => failed(error)?,
            ended => {
                levels.pop();
                ended.map(drop).or_else(&mut *failed)?;
            }
        }
    }
    Ok(())
}

/// The count comes first, so the directory is read whole, as Hadoop reads it.
async fn list_one(table: &mut Table<impl Write>, directory: &Place) -> Result<()> {
    let (mut listing, mut entries) = (directory.list(Detail::Brief), Vec::new());
    while let Some((name, entry)) = listing.next().await? {
        table.fit([&entry]);
        entries.push((name, entry));
    }
    // Java sorts by UTF-16 units.
    let units = |name: &Name| String::from_utf8_lossy(name.as_bytes()).encode_utf16().collect::<Vec<_>>();
    if entries.iter().any(|(name, _)| !name.as_bytes().is_ascii()) {
        entries.sort_by_cached_key(|(name, _)| units(name));
    }
    table.count(entries.len()).map_err(unwritten)?;
    entries.iter().try_for_each(|(name, entry)| table.row(&Path::default().child(name), entry)).map_err(unwritten)
}

impl Level {
    fn new(path: Path, listing: Listing) -> Level {
        Level { path, listing, group: VecDeque::new(), ahead: VecDeque::new() }
    }

    async fn print_until_directory(
        &mut self,
        table: &mut Table<impl Write>,
        top: &Place,
    ) -> Result<Option<(Path, Result<Listing>)>> {
        loop {
            if self.group.is_empty() {
                while self.group.len() < GROUP && self.listing.peek().await?.is_some() {
                    self.group.extend(self.listing.next().await?);
                }
                table.fit(self.group.iter().map(|(_, entry)| entry));
            }
            if self.ahead.is_empty() && self.group.front().is_some_and(|(_, entry)| entry.is_directory()) {
                let directories = self.group.iter().filter(|(_, entry)| entry.is_directory()).take(READ_AHEAD);
                let opened = directories.map(|(name, _)| async {
                    let mut listing = top.join(&self.path.child(name)).list(Detail::Brief);
                    Ok::<_, store::Error>(listing.peek().await.map(drop).map(|()| listing))
                });
                self.ahead = try_join_all(opened).await?.into();
            }
            let Some((name, entry)) = self.group.pop_front() else { return Ok(None) };
            let path = self.path.child(&name);
            table.row(&path, &entry).map_err(unwritten)?;
            if let Some(listing) = self.ahead.pop_front_if(|_| entry.is_directory()) {
                return Ok(Some((path, listing)));
            }
        }
    }
}
