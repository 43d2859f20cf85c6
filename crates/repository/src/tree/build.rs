//! Writes pages. Where a page ends depends on its last name alone, so a change rewrites one page at each height.

use std::collections::BTreeMap;

use copy::Amount;
use prost::Message;
use store::{Name, Result};

use super::{Link, Node, Page, Pages, compare};
use crate::ids::number;
use crate::writer::Writer;

const LONGEST_PAGE: usize = 256 << 10;

pub(crate) struct DirectoryBuilder<'a> {
    writer: &'a Writer,
    nodes: Vec<Node>,
    bytes: usize,
    leaves: Vec<Link>,
}

fn ends_a_page(writer: &Writer, name: &[u8], height: u32, count: usize) -> bool {
    let usual = writer.vault.tuning.names_in_a_page;
    let hash = blake3::Hasher::new().update(&height.to_be_bytes()).update(name).finalize();
    count >= 4 * usual || number(&hash.as_bytes()[..8]).is_multiple_of(usual as u64)
}

async fn store(writer: &Writer, page: Page) -> Result<Link> {
    let amounts = page.nodes.iter().map(Node::amount).chain(page.links.iter().map(Link::amount));
    let Amount { files, bytes } = amounts.fold(Amount::default(), Amount::plus);
    let (height, first) = match (page.links.first(), page.nodes.first()) {
        (Some(link), _) => (link.height + 1, link.first.clone()),
        (None, node) => (0, node.map(|node| node.name.clone()).unwrap_or_default()),
    };
    let encoded = page.encode_to_vec();
    drop(page);
    Ok(Link { blob: Box::pin(writer.put_page(encoded)).await?.0.into(), bytes, files, height, first })
}

impl<'a> DirectoryBuilder<'a> {
    pub fn new(writer: &'a Writer) -> Self {
        DirectoryBuilder { writer, nodes: Vec::new(), bytes: 0, leaves: Vec::new() }
    }

    /// In the order of their names.
    pub async fn push(&mut self, node: Node) -> Result<()> {
        self.bytes += node.encoded_len();
        let is_last = self.bytes >= LONGEST_PAGE || ends_a_page(self.writer, &node.name, 0, self.nodes.len() + 1);
        self.nodes.push(node);
        if is_last { self.end_leaf().await } else { Ok(()) }
    }

    async fn end_leaf(&mut self) -> Result<()> {
        if !self.nodes.is_empty() {
            self.leaves
                .push(store(self.writer, Page { nodes: std::mem::take(&mut self.nodes), ..Page::default() }).await?);
        }
        self.bytes = 0;
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Option<Link>> {
        self.end_leaf().await?;
        let mut level = self.leaves;
        while level.len() > 1 {
            let (mut links, mut above, last) = (Vec::new(), Vec::new(), level.len() - 1);
            for (index, link) in level.into_iter().enumerate() {
                let ends = !links.is_empty() && ends_a_page(self.writer, &link.first, link.height + 1, links.len() + 1);
                links.push(link);
                if ends || index == last {
                    above
                        .push(store(self.writer, Page { links: std::mem::take(&mut links), ..Page::default() }).await?);
                }
            }
            level = above;
        }
        Ok(level.pop().map(|link| Link { first: Vec::new(), ..link }))
    }
}

/// A directory like `old` but for these names, of which those without a node are gone. Other leaves are not read.
pub(crate) async fn edit(
    (writer, pages): (&Writer, &Pages),
    old: &Node,
    mut changes: BTreeMap<Name, Option<Node>>,
) -> Result<Option<Link>> {
    if changes.is_empty() {
        return Ok(old.entries.clone());
    }
    let (leaves, mut builder) =
        (pages.lowest(old.entries.iter().cloned().collect()).await?, DirectoryBuilder::new(writer));
    for (index, leaf) in leaves.iter().enumerate() {
        let is_within =
            |name: &Name| leaves.get(index + 1).is_none_or(|next| compare(name.as_bytes(), &next.first).is_lt());
        if builder.nodes.is_empty() && !changes.keys().next().is_some_and(is_within) {
            builder.leaves.push(leaf.clone());
            continue;
        }
        let page = pages.get(leaf.id()).await?;
        let mut nodes =
            page.nodes.iter().map(|it| Ok((it.name()?, Some(it.clone())))).collect::<Result<BTreeMap<_, _>>>()?;
        while changes.keys().next().is_some_and(is_within) {
            nodes.extend(changes.pop_first());
        }
        for node in nodes.into_values().flatten() {
            builder.push(node).await?;
        }
    }
    for node in changes.into_values().flatten() {
        builder.push(node).await?;
    }
    builder.finish().await
}

/// What a file's node holds: its chunks, or for many of them the pages that list them.
pub(crate) async fn list_chunks(writer: &Writer, mut links: Vec<Link>) -> Result<Vec<Link>> {
    let usual = writer.vault.tuning.names_in_a_page;
    while links.len() > (usual / 16).max(1) {
        let mut above = Vec::new();
        for group in links.chunks(4 * usual) {
            above.push(store(writer, Page { links: group.into(), ..Page::default() }).await?);
        }
        links = above;
    }
    Ok(links)
}
