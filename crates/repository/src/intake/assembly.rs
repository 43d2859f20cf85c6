//! A point that is put together file by file, for a source that is no tree. All of them are at its top.

use std::collections::BTreeMap;
use std::sync::Arc;

use copy::{Amount, Bandwidth, CancellationToken, Filter};
use prost::Message;
use store::{Entry, Extended, Kind, Name, Place, Result, Time};

use super::inflow::Inflows;
use super::{Inflow, Intake, OUTPUT, Parcel, Walk};
use crate::tree::{Link, Node, Page, edit, list_chunks};
use crate::{Backup, PointRecord};

pub struct Assembly<'a> {
    backup: &'a Backup,
    base: Node,
    /// A name without a node goes.
    changes: BTreeMap<Name, Option<Node>>,
    inflows: Inflows,
}

fn private(name: &[u8], kind: Kind) -> Node {
    let mode = if kind == Kind::Directory { 0o700 } else { 0o600 };
    Node::new(name, &Entry { kind, mode, modified: Time::now(), ..Entry::default() }, Extended::default())
}

impl Backup {
    /// It begins with the parent's files if it `inherits`, and else with none.
    pub async fn assemble(&self, inherits: bool) -> Result<Assembly<'_>> {
        let base = match self.parent.as_ref().filter(|_| inherits) {
            Some((_, parent)) => self.repository.pages.top(parent.root).await?,
            None => Node::default(),
        };
        let inflows = Inflows::new(&self.repository.vault);
        Ok(Assembly { backup: self, base, changes: [(Name::own(OUTPUT), None)].into(), inflows })
    }
}

impl Assembly<'_> {
    pub fn inflow(&self) -> Inflow {
        self.inflows.begin(&self.backup.writer)
    }

    pub async fn put(&mut self, name: Name, inflow: Inflow) -> Result<()> {
        let cutter = inflow.finish().await?;
        self.put_chunks(name, cutter.crc().crc, cutter.links).await
    }

    pub async fn put_parcel(&mut self, name: Name, Parcel { crc, links, delivery }: Parcel) -> Result<()> {
        self.backup.writer.take_in(delivery).await?;
        self.put_chunks(name, crc, links).await
    }

    async fn put_chunks(&mut self, name: Name, crc: u32, links: Vec<Link>) -> Result<()> {
        let mut node = private(name.as_bytes(), Kind::File);
        (node.crc, node.content) = (crc, list_chunks(&self.backup.writer, links).await?);
        self.changes.insert(name, Some(node));
        Ok(())
    }

    pub fn remove(&mut self, name: Name) {
        self.changes.insert(name, None);
    }

    /// Takes in a directory, whole, as [`OUTPUT`].
    pub async fn put_output(&mut self, output: Place) -> Result<()> {
        let intake = Intake {
            tree: output.clone(),
            source: output.clone(),
            output: None,
            filter: Filter::default(),
            changes: None,
            lists_all: true,
            bandwidth: Bandwidth::default(),
            progress: Arc::default(),
            interrupt: CancellationToken::new(),
        };
        let walk = Walk::new(&self.backup.repository, Some(self.backup), None, &intake).of_output(output);
        let node = Box::pin(walk.read_output()).await?;
        if let Some(failure) = walk.report.lock().take_failures().next() {
            return Err(failure?.error);
        }
        self.changes.insert(Name::own(OUTPUT), Some(node));
        Ok(())
    }

    /// The record has what the files tell.
    pub async fn finish(self, kind: &str) -> Result<PointRecord> {
        let (Backup { repository, writer, .. }, mut top) = (self.backup, private(b"", Kind::Directory));
        top.entries = edit((writer, &repository.pages), &self.base, self.changes).await?;
        let Amount { files, bytes } = top.amount();
        let root = writer.put_page(Page { nodes: vec![top], ..Page::default() }.encode_to_vec()).await?;
        let (kind, time_precision) = (kind.into(), 1);
        Ok(PointRecord { kind, root, files, bytes, time_precision, mode_bits: 0o777, ..PointRecord::default() })
    }
}
