//! What a place holds for an import: an archive, a part of one, or files that other tools wrote.

use store::{Detail, Error, ErrorKind, Name, Path, Place, Result};

use crate::unpack::{IS_UNFINISHED, Packed, UNFINISHED, check_numbers, is_hidden};
use crate::{Archive, Chunk, Grid, Length, Span, old_names, plan};

pub struct Source {
    pub place: Place,
    pub archive: Option<Archive>,
    /// The part of the archive that the place stands for, unless that is all of it.
    part: Option<Span>,
}

/// Files whose order counts, because a later one can have a newer value of a cell.
#[derive(Clone)]
pub(crate) struct Group {
    pub files: Vec<Packed>,
    /// Whether the index says what cells of the range they have.
    pub is_described: bool,
}

#[derive(Default)]
pub(super) struct Selection {
    pub groups: Vec<Group>,
    /// What the range has no files for.
    pub gaps: Vec<Error>,
    pub incomplete: Vec<Error>,
}

impl Source {
    pub async fn open(place: Place) -> Result<Source> {
        let missing =
            |error: Error| Error { kind: ErrorKind::Invalid, cause: error.cause + "; check the path", ..error };
        let entry = place.entry(Detail::Brief).await;
        let entry = entry.map_err(|error| if error.kind == ErrorKind::NotFound { missing(error) } else { error })?;
        let directory = if entry.is_directory() { Some(place.clone()) } else { place.parent() };
        let above = directory.as_ref().and_then(Place::parent);
        for top in Vec::from_iter(directory.into_iter().chain(above)) {
            let found = match Archive::find(&top).await {
                Err(error) if error.kind == ErrorKind::Denied && top.path != place.path => break,
                found => found?,
            };
            let Some(archive) = found else { continue };
            let below = place.path.below(&top.path).unwrap_or_default();
            let part = part_at(&archive, &below, entry.is_directory());
            if below.is_top() || part.is_some() {
                return Ok(Source { place, archive: Some(archive), part: part.filter(|_| !below.is_top()) });
            }
        }
        Ok(Source { place, archive: None, part: None })
    }

    pub(super) async fn select(&self, from: Option<i64>, to: Option<i64>) -> Result<Selection> {
        let Some(archive) = &self.archive else {
            let groups = self.loose_files().await?.into_iter().map(|place| Packed { place, recorded: None });
            let groups = groups.map(|file| Group { files: vec![file], is_described: false });
            return Ok(Selection { groups: groups.collect(), ..Selection::default() });
        };
        let Archive { index, grid, top, .. } = archive;
        let all =
            self.part.clone().or(index.span()).ok_or_else(|| top.error(ErrorKind::Invalid, "it has no chunks yet"))?;
        let span = from.unwrap_or(all.start)..to.unwrap_or(all.end);
        if span.is_empty() {
            return Err(self.place.error(ErrorKind::NotFound, format!("it has only {}", grid.describe(&all))));
        }
        let here = Vec::from_iter(index.chunks.iter().filter(|chunk| chunk.overlaps(&all)).cloned());
        let chunks = || here.iter().filter(|chunk| chunk.overlaps(&span));
        let gap =
            |gap: &Span| self.place.error(ErrorKind::NotFound, format!("it has a gap from {}", grid.describe(gap)));
        let incomplete = |chunk: &Chunk| {
            let cause = format!("the chunk {} is incomplete: {}", grid.name(&chunk.span), chunk.lack.as_ref()?);
            Some(top.error(ErrorKind::Other, cause))
        };
        let group = |chunk: &Chunk| {
            let is_described = span.start <= chunk.span.start && chunk.span.end <= span.end;
            Ok(Group { files: archive.packed(chunk)?, is_described })
        };
        Ok(Selection {
            groups: chunks().map(group).collect::<Result<_>>()?,
            gaps: plan::gaps(&here, &span).iter().map(gap).collect(),
            incomplete: chunks().filter_map(incomplete).collect(),
        })
    }

    async fn loose_files(&self) -> Result<Vec<Place>> {
        let (mut files, mut directories) = (Vec::new(), Vec::new());
        let is_directory = self.place.entry(Detail::Brief).await?.is_directory();
        if is_directory { &mut directories } else { &mut files }.push(self.place.clone());
        while let Some(directory) = directories.pop() {
            if Archive::find(&directory).await?.is_some() {
                return Err(self
                    .place
                    .error(ErrorKind::Invalid, format!("it has archives in it; name one, such as {directory}")));
            }
            let (mut listing, before) = (directory.list(Detail::Brief), files.len());
            while let Some((name, entry)) = listing.next().await? {
                match name.as_bytes() {
                    name if name == UNFINISHED.as_bytes() => {
                        return Err(directory.error(ErrorKind::Corrupt, IS_UNFINISHED));
                    }
                    name if is_hidden(name) => {}
                    _ => if entry.is_directory() { &mut directories } else { &mut files }.push(directory.child(&name)),
                }
            }
            let names = Vec::from_iter(files[before..].iter().filter_map(|file| file.path.name()));
            check_numbers(names.iter().map(Name::as_bytes))
                .map_err(|cause| directory.error(ErrorKind::Corrupt, cause))?;
        }
        match (files.len(), files.iter().filter(|file| old_names::is_packed(&file.path.to_string())).count()) {
            (0, _) => Err(self.place.error(ErrorKind::Invalid, "it has no files; check the path")),
            (_, 2..) => {
                let advice =
                    "index them with `howdah hbase export --adopt`, or import them one at a time, the oldest first";
                Err(self
                    .place
                    .error(ErrorKind::Invalid, format!("it has chunks and no index to tell their gaps; {advice}")))
            }
            _ => Ok(files),
        }
    }
}

/// A file stands for its chunk. A directory stands for its whole day, of which another directory or a gap may have a part.
fn part_at(Archive { index, grid, .. }: &Archive, below: &Path, is_a_day: bool) -> Option<Span> {
    let is_here = |path: &str| Path::parse(path.as_bytes()).is_some_and(|it| it.below(below).is_some());
    let mut here = index.chunks.iter().filter(|chunk| chunk.files.iter().any(|file| is_here(&file.path)));
    let first = here.next()?;
    let (own, all) = (first.span.start..here.next_back().unwrap_or(first).span.end, index.span()?);
    let days = Grid { length: Length::DAY, ..grid.clone() };
    let day = days.floor(own.start).max(all.start)..days.after(own.start).min(all.end).max(own.end);
    Some(if is_a_day { day } else { own })
}
