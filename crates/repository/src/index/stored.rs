//! A table of the index as it is stored: sealed segments in parts `index/NAME.N`, and then a head, `index/NAME`.

use std::collections::BTreeSet;
use std::sync::Arc;

use prost::Message;
use store::Result;
use tokio::sync::OnceCell;

use super::table::Table;
use crate::ids::{Batch, BlobId, ENTRY, Run};
use crate::vault::{Vault, for_all};

pub(crate) const INDEX: &str = "index";
const PART_SIZE: usize = 8 << 20;

#[derive(Message)]
struct Head {
    #[prost(uint64, tag = "1")]
    entries: u64,
    #[prost(message, repeated, tag = "2")]
    segments: Vec<Span>,
    #[prost(string, repeated, tag = "3")]
    batches: Vec<String>,
    #[prost(string, repeated, tag = "4")]
    replaces: Vec<String>,
}

#[derive(Message)]
struct Span {
    #[prost(fixed64, tag = "1")]
    first: u64,
    #[prost(uint32, tag = "2")]
    part: u32,
    #[prost(uint32, tag = "3")]
    offset: u32,
    #[prost(uint32, tag = "4")]
    length: u32,
}

#[derive(Clone, Default)]
pub(crate) struct Coverage {
    /// It has every blob of these.
    pub batches: BTreeSet<Batch>,
    /// These tables need not be read.
    pub replaces: BTreeSet<Batch>,
}

pub(crate) struct Stored {
    pub name: Batch,
    pub covers: Coverage,
    pub table: Arc<Table<ENTRY>>,
    spans: Vec<(Span, OnceCell<()>)>,
}

pub(super) fn head_name(table: Batch) -> String {
    format!("{INDEX}/{table}")
}

fn context(table: Batch, segment: usize) -> Vec<u8> {
    format!("{INDEX}/{table}#{segment}").into()
}

impl Stored {
    pub async fn open(vault: &Vault, name: Batch) -> Result<Stored> {
        let head = Head::decode(&vault.read_bytes(&head_name(name)).await?[..]);
        let head = head.map_err(|_| vault.damaged(&head_name(name)))?;
        let table = Table::unfetched(head.segments.iter().map(|span| span.first).collect(), head.entries);
        Ok(Stored::new(name, head, Arc::new(table)))
    }

    fn new(name: Batch, head: Head, table: Arc<Table<ENTRY>>) -> Stored {
        let [batches, replaces] =
            [head.batches, head.replaces].map(|it| it.iter().filter_map(|it| Batch::parse(it)).collect());
        let spans = head.segments.into_iter().map(|span| (span, OnceCell::new())).collect();
        Stored { name, covers: Coverage { batches, replaces }, table, spans }
    }

    pub async fn publish(vault: &Vault, run: Run, table: Arc<Table<ENTRY>>, covers: Coverage) -> Result<Stored> {
        let (name, mut segments, mut part, mut bytes) = (vault.new_batch(run), Vec::new(), 0, Vec::new());
        for (index, &first) in table.firsts.iter().enumerate() {
            let sealed = vault.sealer.seal(&context(name, index), table.segment(index)?.as_flattened())?;
            segments.push(Span { first, part, offset: bytes.len() as u32, length: sealed.len() as u32 });
            bytes.extend(sealed);
            if bytes.len() >= PART_SIZE || index + 1 == table.firsts.len() {
                vault.depot.add(&format!("{INDEX}/{name}.{part}"), std::mem::take(&mut bytes).into()).await?;
                part += 1;
            }
        }
        let [batches, replaces] = [covers.batches, covers.replaces].map(|it| it.iter().map(Batch::to_string).collect());
        let head = Head { entries: table.entries, segments, batches, replaces };
        vault.add_bytes(&head_name(name), &head.encode_to_vec()).await?;
        Ok(Stored::new(name, head, table))
    }

    pub fn is_ready_for(&self, id: &BlobId) -> bool {
        !self.table.segments_for(id).any(|segment| self.table.lacks(segment))
    }

    /// The segments that can have one blob, or else all.
    pub async fn fetch(&self, vault: &Vault, id: Option<BlobId>) -> Result<()> {
        let segments = id.map_or(0..self.spans.len(), |id| self.table.segments_for(&id));
        let fetched = for_all(segments.filter(|segment| self.table.lacks(*segment)), |segment| {
            self.spans[segment].1.get_or_try_init(move || self.fetch_segment(vault, segment))
        });
        fetched.await.map(drop)
    }

    async fn fetch_segment(&self, vault: &Vault, segment: usize) -> Result<()> {
        let Span { part, offset, length, .. } = self.spans[segment].0;
        let (name, start) = (format!("{INDEX}/{}.{part}", self.name), u64::from(offset));
        let sealed = vault.depot.read(&name, Some(start..start + u64::from(length.max(1)))).await?;
        match vault.sealer.open(&context(self.name, segment), sealed).as_deref().map(<[u8]>::as_chunks) {
            Some((entries, [])) if entries.is_sorted() => self.table.keep(segment, entries.to_vec()),
            _ => Err(vault.damaged(&name)),
        }
    }
}
