//! What a place holds for an import: an archive, a part of one, or files that other tools wrote.

use store::{Detail, Error, ErrorKind, Place, Result};

use crate::unpack::{IS_UNFINISHED, Packed, UNFINISHED, is_hidden};
use crate::{Archive, Chunk, Span, plan};

pub struct Source {
    pub place: Place,
    /// With only those of its chunks that are at the place.
    pub archive: Option<Archive>,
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
            let Some(mut archive) = found else { continue };
            let below = place.path.below(&top.path).unwrap_or_default();
            let is_here = |path: &str| store::Path::parse(path.as_bytes()).is_some_and(|it| it.below(&below).is_some());
            let is_of_the_day = |chunk: &Chunk| chunk.files.is_empty() && is_here(&archive.grid.path(&chunk.span, 0));
            let chunks = std::mem::take(&mut archive.index.chunks).into_iter();
            let chunks = chunks.filter(|it| it.files.iter().any(|file| is_here(&file.path)) || is_of_the_day(it));
            archive.index.chunks = chunks.collect();
            if below.is_top() || !archive.index.chunks.is_empty() {
                return Ok(Source { place, archive: Some(archive) });
            }
        }
        Ok(Source { place, archive: None })
    }

    pub(super) async fn select(&self, from: Option<i64>, to: Option<i64>) -> Result<Selection> {
        let Some(archive) = &self.archive else {
            let groups = self.loose_files().await?.into_iter().map(|place| Packed { place, recorded: None });
            let groups = groups.map(|file| Group { files: vec![file], is_described: false });
            return Ok(Selection { groups: groups.collect(), ..Selection::default() });
        };
        let Archive { index, grid, top, .. } = archive;
        let all = index.span().ok_or_else(|| top.error(ErrorKind::Invalid, "it has no chunks yet"))?;
        let span = from.unwrap_or(all.start)..to.unwrap_or(all.end);
        if span.is_empty() {
            return Err(self.place.error(ErrorKind::NotFound, format!("it has only {}", grid.describe(&all))));
        }
        let chunks = || index.chunks.iter().filter(|chunk| chunk.overlaps(&span));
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
            gaps: plan::gaps(&index.chunks, &span).iter().map(gap).collect(),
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
            let mut listing = directory.list(Detail::Brief);
            while let Some((name, entry)) = listing.next().await? {
                match name.as_bytes() {
                    name if name == UNFINISHED.as_bytes() => {
                        return Err(directory.error(ErrorKind::Corrupt, IS_UNFINISHED));
                    }
                    name if is_hidden(name) => {}
                    _ => if entry.is_directory() { &mut directories } else { &mut files }.push(directory.child(&name)),
                }
            }
        }
        if files.is_empty() {
            Err(self.place.error(ErrorKind::Invalid, "it has no files; check the path"))
        } else {
            Ok(files)
        }
    }
}
