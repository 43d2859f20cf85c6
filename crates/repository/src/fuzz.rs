//! Fuzzes the stored format. Each part of an input is sealed here, as only someone with the key could do.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::TryStreamExt;
use hadoop::fuzz::{Target, block_on, joined, parts};
use hadoop::{Config, Identity};
use parking_lot::Mutex;
use prost::Message;
use store::{Depot, Detail, Entry, Error, ErrorKind, Extended, Kind, Listed, Place, Result, Time};

use crate::ids::{Batch, BlobId, BlobKind, Lane, PackId, Run};
use crate::index::{Coverage, Table};
use crate::pack::{self, OpenPack};
use crate::seal::Sealer;
use crate::survey::{Nothing, Survey};
use crate::tree::{Link, Node, Page};
use crate::vault::{VERSION, Vault};
use crate::{PointRecord, Repository, Tuning};

/// The first byte of each part says what it is. The last page is the root, and a link names a blob by its number.
pub const REPOSITORY: Target = Target { name: "repository", seeds, read: |input| block_on(read(input)).ok() };

const CHUNK: u8 = 0;
const PAGE: u8 = 1;
const RECORD: u8 = 2;
const INDEX_HEAD: u8 = 3;
const INDEX_SEGMENT: u8 = 4;
const TRAILER: u8 = 5;

const BATCH: Batch = Batch { run: Run { lane: Lane(1), number: 1 }, nonce: 1 };
const PACK: PackId = PackId { batch: BATCH, number: 0 };
/// Pages may share what they link to, so a few can stand for a tree of any size.
const MOST_PARTS: usize = 8;
const MOST_LINKS: usize = 3;
const MOST_VISITS: usize = 8;

/// Only messages name it.
static TOP: LazyLock<Place> =
    LazyLock::new(|| store::resolve("/".as_ref(), &(Config::default(), Identity::simple("me"))).unwrap());

#[derive(Default)]
struct Memory(Mutex<BTreeMap<String, Bytes>>);

fn seeds() -> Vec<Vec<u8>> {
    let link = |number, height| Link { blob: vec![number], bytes: 4, files: 1, height, first: b"a".into() };
    let node = |kind| Node::new(b"a", &Entry { kind, ..Entry::default() }, Extended::default());
    let (mut file, mut top) = (node(Kind::File), node(Kind::Directory));
    (file.content, top.entries) = (vec![link(1, 1)], Some(link(3, 1)));
    let page = |nodes, links| [vec![PAGE], Page { nodes, links, above: Vec::new() }.encode_to_vec()].concat();
    let tree = joined(&[
        b"\0text",
        &page(vec![], vec![link(0, 0)]),
        &page(vec![file], vec![]),
        &page(vec![], vec![link(2, 0)]),
        &page(vec![top], vec![]),
    ]);
    let repository = empty();
    let entry = crate::ids::Location { pack: PACK, offset: 0, length: 21 }.entry(BlobId::default());
    let table = Arc::new(Table::of_sorted([Ok(entry)].into_iter()).unwrap());
    let stored = crate::index::Stored::publish(&repository.vault, BATCH.run, table, Coverage::default());
    let head = block_on(async { repository.vault.read_bytes(&format!("index/{}", stored.await?.name)).await }).unwrap();
    let index = joined(&[&[&[INDEX_HEAD], &head[..]].concat(), &[&[INDEX_SEGMENT], &entry[..]].concat()]);
    let record = joined(&[&[&[RECORD], &br#"{"depth": 2, "accounts": "hdfs", "detail": [{}]}"#[..]].concat()]);
    let trailer = joined(&[&[&[TRAILER, 0, 0, 0, 1][..], &[0; pack::ITEM]].concat()]);
    [index, record, trailer].map(|more| [&tree[..], &more].concat()).into()
}

fn empty() -> Arc<Repository> {
    let tuning = Tuning { seed: Some(0), ..Tuning::default() };
    Repository::new(&TOP, Arc::new(Memory::default()), Sealer::new([0; 32], false), None, tuning).unwrap()
}

async fn store(vault: &Vault, input: &[u8]) -> Result<PointRecord> {
    let (mut pack, mut ids, mut record) = (OpenPack::new(PACK, Vec::new()), Vec::new(), PointRecord::default());
    let sealed = |name: &str, bytes: &[u8]| vault.sealer.seal_raw(name.as_bytes(), bytes.into());
    for (&kind, bytes) in parts(input).take(MOST_PARTS).filter_map(<[u8]>::split_first) {
        let index = format!("index/{BATCH}");
        match kind {
            CHUNK | PAGE => {
                let (kind, bytes) =
                    if kind == PAGE { (BlobKind::Page, linked(bytes, &ids)) } else { (BlobKind::Chunk, bytes.into()) };
                let id = vault.sealer.id(kind, &bytes);
                pack.push(kind, id, &vault.sealer.seal_raw(&id.0, bytes)?);
                ids.push(id);
            }
            RECORD => record = serde_json::from_slice(bytes).unwrap_or_default(),
            INDEX_HEAD => vault.depot.add(&index, [&VERSION[..], &sealed(&index, bytes)?].concat().into()).await?,
            INDEX_SEGMENT => {
                vault.depot.add(&format!("{index}.0"), sealed(&format!("{index}#0"), bytes)?.into()).await?
            }
            _ => {
                let name = pack::name(PackId { number: 1, ..PACK });
                let trailer = sealed(&name, bytes)?;
                let length = (trailer.len() as u32 ^ vault.sealer.mask(name.as_bytes())).to_be_bytes();
                vault.depot.add(&name, [&trailer[..], &length, VERSION].concat().into()).await?;
            }
        }
    }
    vault.depot.add(&pack::name(PACK), pack.close(vault, true)?.into()).await?;
    Ok(PointRecord { root: ids.pop().unwrap_or_default(), ..record })
}

fn linked(bytes: &[u8], ids: &[BlobId]) -> Vec<u8> {
    let Ok(mut page) = Page::decode(bytes) else { return bytes.into() };
    let of_nodes =
        page.nodes.iter_mut().flat_map(|node| node.content.iter_mut().take(MOST_LINKS).chain(&mut node.entries));
    for link in of_nodes.chain(page.links.iter_mut().take(MOST_LINKS)) {
        if let Some(id) = link.blob.first().and_then(|number| ids.get(usize::from(*number))) {
            link.blob = id.0.into();
        }
    }
    page.encode_to_vec()
}

async fn read(input: &[u8]) -> Result<()> {
    let repository = empty();
    let record = store(&repository.vault, input).await?;
    let top = repository.pages.top(record.root).await?;
    let sampled = repository.pages.nth_file(top, Default::default(), 0).await;
    let surveyed = Survey::new(&repository.pages, Nothing).point(record.root).await;
    let mut pending = vec![repository.view(Ok(record), String::new())];
    for _ in 0..MOST_VISITS {
        let Some(Place { store, path }) = pending.pop() else { break };
        let Some(entry) = store.stat(&path, Detail::Brief).await? else { continue };
        store.extended(&path, &entry).await?;
        if entry.is_directory() {
            let listed = store.list(&path, Detail::Brief).try_concat().await?;
            pending.extend(listed.iter().map(|(name, _)| Place { store: store.clone(), path: path.child(name) }));
        } else {
            let pieces: Vec<_> = store.open(&path, &entry).await?.read(0..entry.size).try_collect().await?;
            assert_eq!(pieces.iter().map(|piece| piece.len() as u64).sum::<u64>(), entry.size);
        }
    }
    sampled.and(surveyed)
}

#[async_trait]
impl Depot for Memory {
    async fn add(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.0.lock().insert(name.into(), bytes);
        Ok(())
    }

    async fn read(&self, name: &str, range: Option<Range<u64>>) -> Result<Vec<u8>> {
        let bytes = self.0.lock().get(name).cloned().ok_or_else(|| Error::new(ErrorKind::NotFound, name))?;
        let (range, within) = (range.unwrap_or(0..u64::MAX), |offset: u64| bytes.len().min(offset as usize));
        Ok(bytes[within(range.start)..within(range.end)].into())
    }

    async fn list(&self, directory: &str) -> Result<Vec<Listed>> {
        let listed = |(name, bytes): (&String, &Bytes)| {
            let rest = name.strip_prefix(directory)?.strip_prefix('/')?;
            let (name, size) = rest.split_once('/').map_or((rest, Some(bytes.len() as u64)), |(name, _)| (name, None));
            Some(Listed { name: name.into(), size, written: Time::default() })
        };
        Ok(self.0.lock().iter().filter_map(listed).collect())
    }

    async fn remove(&self, name: &str) -> Result<()> {
        self.0.lock().remove(name);
        Ok(())
    }

    async fn remove_directory(&self, _: &str) -> Result<()> {
        Ok(())
    }
}
