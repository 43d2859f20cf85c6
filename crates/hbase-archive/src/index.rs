//! What an archive says of itself. This is a stored format.

use hbase::{Schema, TableName};
use serde::{Deserialize, Serialize};

use crate::{Contents, Length, Span};

pub(crate) const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Index {
    pub format: u32,
    pub table: TableName,
    /// The table's URL at the last export.
    pub source: String,
    pub cluster_id: String,
    pub zone: String,
    pub chunk: Length,
    pub schema: Schema,
    /// The rows at which its regions began, escaped.
    pub splits: Vec<String>,
    /// Whether the table has been searched for cells that are older than the first chunk.
    pub is_searched: bool,
    /// When a TTL was raised or lifted, the cells before this time may have expired already. With their family.
    pub expired_before: Option<(i64, String)>,
    /// Nothing before this is due any more.
    pub pruned_before: Option<i64>,
    /// The files of pruned chunks that may not be deleted yet.
    pub doomed: Vec<String>,
    /// In order. None overlaps another.
    pub chunks: Vec<Chunk>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    #[serde(flatten)]
    pub span: Span,
    /// Where two have a cell with the same key, the later has its value.
    pub files: Vec<File>,
    /// A cell that arrived before this is in the files. With zero, the next export reads the chunk again.
    pub read: i64,
    /// The digest of what the table had then. If it is the same now, nothing has come late.
    pub seen: Option<u64>,
    pub lack: Option<Lack>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    /// From the archive's top.
    pub path: String,
    pub bytes: u64,
    pub sha256: String,
    #[serde(flatten)]
    pub contents: Contents,
}

/// Why a chunk is incomplete.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lack {
    Expired {
        family: String,
    },
    /// Cells of the table have TTLs of their own.
    CellsExpired,
    /// It was taken by a clock that was ahead.
    Early,
    /// A file went missing. The chunk had this many cells with it.
    Lost {
        cells: u64,
    },
}

impl std::fmt::Display for Lack {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Lack::Expired { family } => write!(f, "the TTL of the family {family} had reached it when it was taken"),
            Lack::CellsExpired => f.write_str("the TTLs that cells have of their own had reached it when it was taken"),
            Lack::Early => f.write_str("it was taken while the clock was ahead, and will be read again"),
            Lack::Lost { cells } => write!(f, "it had {cells} cells before one of its files went missing"),
        }
    }
}

impl Chunk {
    pub fn cells(&self) -> u64 {
        self.files.iter().map(|file| file.contents.cells).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    /// It is whole again once it has as many cells as before.
    pub(crate) fn settle_loss(&mut self) {
        let own = self.cells();
        self.lack.take_if(|lack| matches!(lack, Lack::Lost { cells } if own >= *cells));
    }

    pub(crate) fn overlaps(&self, span: &Span) -> bool {
        self.span.start < span.end && span.start < self.span.end
    }
}

impl Index {
    /// From the first chunk's start to the last one's end.
    pub fn span(&self) -> Option<Span> {
        Some(self.chunks.first()?.span.start..self.chunks.last()?.span.end)
    }

    pub(crate) fn chunk_mut(&mut self, span: &Span) -> Option<&mut Chunk> {
        let found = self.chunks.binary_search_by_key(&(span.start, span.end), |it| (it.span.start, it.span.end));
        Some(&mut self.chunks[found.ok()?])
    }

    /// It becomes one with those that it overlaps, and its files come after theirs.
    pub(crate) fn insert(&mut self, mut chunk: Chunk) {
        let span = chunk.span.clone();
        let is_before = |it: &Chunk| it.span.end <= span.start && it.span != span;
        let first = self.chunks.partition_point(is_before);
        let count = self.chunks[first..].iter().take_while(|it| it.overlaps(&span) || it.span == span).count();
        for other in self.chunks.drain(first..first + count).rev() {
            chunk = Chunk {
                span: other.span.start.min(chunk.span.start)..other.span.end.max(chunk.span.end),
                files: [other.files, chunk.files].concat(),
                read: other.read.min(chunk.read),
                seen: None,
                lack: other.lack.or(chunk.lack),
            };
        }
        chunk.settle_loss();
        self.chunks.insert(first, chunk);
    }

    pub(crate) fn is_in_order(&self) -> bool {
        self.chunks.iter().flat_map(|chunk| [chunk.span.start, chunk.span.end]).is_sorted()
    }
}
