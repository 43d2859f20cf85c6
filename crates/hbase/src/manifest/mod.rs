//! A snapshot's two files: which store files a table had, and where their bytes are.

mod files;

use std::collections::BTreeMap;

use md5::{Digest, Md5};
use prost::Message;

pub use self::files::{FileId, LiveFile, plain_name, split_reference};
use crate::messages::{self, TableSchema};
use crate::regions::cover_every_row_once;
use crate::{Schema, TableName};

pub const DESCRIPTION: &str = ".snapshotinfo";
pub const MANIFEST: &str = "data.manifest";
const LAYOUT: i32 = 2;
const MOB_START: &[u8] = b".mob";

messages! {
    Description {
        1 name: String = (string, required),
        2 table: Option<String> = (string, optional),
        3 created: i64 = (int64),
        4 kind: Option<i32> = (int32, optional),
        5 layout: Option<i32> = (int32, optional),
        6 owner: Option<String> = (string, optional),
        7 grants: Option<Vec<u8>> = (bytes, optional),
        8 seconds_to_live: Option<i64> = (int64, optional),
    }

    Data {
        1 schema: TableSchema = (message, required),
        2 regions: Vec<Region> = (message, repeated),
    }

    Region {
        2 info: RegionInfo = (message, required),
        3 families: Vec<FamilyFiles> = (message, repeated),
    }

    RegionInfo {
        1 id: u64 = (uint64, required),
        2 table: messages::TableName = (message, required),
        3 start: Vec<u8> = (bytes),
        4 end: Vec<u8> = (bytes),
        5 is_offline: bool = (bool),
        6 is_split: bool = (bool),
        7 replica: i32 = (int32),
    }

    FamilyFiles {
        1 family: String = (string, required),
        2 files: Vec<StoreFile> = (message, repeated),
    }

    StoreFile {
        1 name: String = (string, required),
        2 reference: Option<Vec<u8>> = (bytes, optional),
        3 size: Option<u64> = (uint64, optional),
    }
}

/// Without the regions that have been split, whose daughters refer to what they need of them.
#[derive(Clone)]
pub struct Manifest {
    description: Description,
    data: Data,
}

impl RegionInfo {
    fn is_mob(&self) -> bool {
        self.id == 0 && self.start == MOB_START
    }

    fn encoded(&self) -> String {
        let table = TableName::of_message(&self.table);
        let name = [format!("{table},").as_bytes(), &self.start, format!(",{}", self.id).as_bytes()].concat();
        Md5::digest(name).iter().map(|byte| format!("{byte:02x}")).collect()
    }

    fn resolve(&self, family: &str, name: &str) -> FileId {
        let (name, parent) = split_reference(name);
        let link = name.rsplit_once('=').and_then(|(table, rest)| Some((table, rest.split_once('-')?)));
        let (namespace, qualifier, region, name) = match link {
            Some((table, (region, name))) => {
                let (namespace, qualifier) = table.split_once('=').unwrap_or(("default", table));
                (namespace, qualifier, region.into(), name)
            }
            None => {
                let region = parent.map_or_else(|| self.encoded(), String::from);
                (&self.table.namespace[..], &self.table.qualifier[..], region, name)
            }
        };
        let [namespace, qualifier, family, name] = [namespace, qualifier, family, name].map(String::from);
        FileId { namespace, qualifier, region, family, name, is_mob: self.is_mob() }
    }
}

impl Manifest {
    /// Nothing if they are malformed, or name a path that leads elsewhere.
    pub fn parse(description: &[u8], manifest: &[u8]) -> Option<Manifest> {
        let (description, mut data) = (Description::decode(description).ok()?, Data::decode(manifest).ok()?);
        data.regions.retain(|it| !it.info.is_split && it.info.replica == 0);
        let manifest = Manifest { description, data };
        let is_a_name = |name: &&String| !matches!(&name[..], "" | "." | "..") && !name.contains('/');
        let is_plain =
            |it: &FileId| [&it.namespace, &it.qualifier, &it.region, &it.family, &it.name].iter().all(is_a_name);
        (manifest.is_whole() && manifest.files().keys().all(is_plain)).then_some(manifest)
    }

    fn is_whole(&self) -> bool {
        let mut all = Vec::from_iter(self.data.regions.iter().map(|it| &it.info).filter(|it| !it.is_mob()));
        all.sort_by_key(|it| &it.start);
        cover_every_row_once(&all, |it| (&it.start, &it.end))
    }

    pub fn schema(&self) -> Schema {
        Schema::of_message(self.data.schema.clone())
    }

    pub fn has_grants(&self) -> bool {
        self.description.grants.as_ref().is_some_and(|it| !it.is_empty())
    }

    /// Whether a region still reads the files of one that it was split or merged from.
    pub fn has_references(&self) -> bool {
        self.entries().any(|(.., file)| split_reference(&file.name).1.is_some())
    }

    fn entries(&self) -> impl Iterator<Item = (&RegionInfo, &str, &StoreFile)> {
        self.data.regions.iter().flat_map(|region| {
            let families = region.families.iter();
            families.flat_map(move |it| it.files.iter().map(move |file| (&region.info, &it.family[..], file)))
        })
    }

    /// Each once, with its size where that is given. A reference's is not always its file's.
    pub fn files(&self) -> BTreeMap<FileId, Option<u64>> {
        let sized = |file: &StoreFile| file.size.filter(|_| split_reference(&file.name).1.is_none());
        self.entries().map(|(region, family, file)| (region.resolve(family, &file.name), sized(file))).collect()
    }

    /// As [`crate::Table::store_files`] would give them.
    pub fn store_files(&self) -> Vec<LiveFile> {
        let own = self.entries().filter(|(region, ..)| !region.is_mob());
        own.map(|(it, family, file)| LiveFile { region: it.encoded(), family: family.into(), name: file.name.clone() })
            .collect()
    }

    /// What a later snapshot would say, given the files that the regions have by then. Nothing if that takes more than
    /// their names: with MOB files, or after a split or a merge.
    pub fn with_files(&self, all: Vec<LiveFile>) -> Option<Manifest> {
        let (mut later, mut files) = (self.clone(), BTreeMap::<_, Vec<_>>::new());
        all.into_iter().for_each(|it| files.entry(it.region).or_default().push((it.family, it.name)));
        for Region { info, families } in &mut later.data.regions {
            let (region, earlier) = (Some(info.encoded()).filter(|_| !info.is_mob())?, std::mem::take(families));
            for (family, name) in files.remove(&region).unwrap_or_default() {
                let mut known = earlier.iter().filter(|it| it.family == family).flat_map(|it| &it.files);
                let file = match known.find(|it| it.name == name) {
                    Some(file) => file.clone(),
                    None if plain_name(&name) == name => StoreFile { name, reference: None, size: None },
                    None => return None,
                };
                match families.iter_mut().find(|it| it.family == family) {
                    Some(it) => it.files.push(file),
                    None => families.push(FamilyFiles { family, files: vec![file] }),
                }
            }
        }
        files.is_empty().then_some(later)
    }

    /// The same cells, in files that have been moved to `home`. The regions get a new id, so that no entry that is still
    /// in a log for the old ones can ever be taken for theirs.
    pub fn moved_to(&self, home: &TableName, region_id: u64) -> Manifest {
        let mut moved = self.renamed(|id, parent| {
            id.moved_to(home).link() + &parent.map(|parent| format!(".{parent}")).unwrap_or_default()
        });
        for Region { info, .. } in moved.data.regions.iter_mut().filter(|it| !it.info.is_mob()) {
            (info.id, info.is_offline) = (region_id, false);
        }
        moved
    }

    /// One that names each file outright. Older masters keep no file from their cleaner that is only referred to.
    pub fn as_a_hold(&self) -> Manifest {
        let mut hold = self.renamed(|id, _| id.link());
        let families = hold.data.regions.iter_mut().flat_map(|it| &mut it.families);
        families.flat_map(|it| &mut it.files).for_each(|file| (file.reference, file.size) = (None, None));
        hold
    }

    fn renamed(&self, name: impl Fn(FileId, Option<&str>) -> String) -> Manifest {
        let mut renamed = self.clone();
        for Region { info, families } in renamed.data.regions.iter_mut().filter(|it| !it.info.is_mob()) {
            for FamilyFiles { family, files } in families {
                for file in files {
                    file.name = name(info.resolve(family, &file.name), split_reference(&file.name).1);
                }
            }
        }
        renamed
    }

    /// The two files of a snapshot by this name, which never expires.
    pub fn write(&self, name: &str, schema: &Schema) -> [(&'static str, Vec<u8>); 2] {
        let table = TableName::of_message(&self.data.schema.name);
        let description =
            Description { name: name.into(), layout: Some(LAYOUT), seconds_to_live: None, ..self.description.clone() };
        let data = Data { schema: schema.message(&table), regions: self.data.regions.clone() };
        [(DESCRIPTION, description.encode_to_vec()), (MANIFEST, data.encode_to_vec())]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_and_references_lead_to_the_file_with_the_bytes() {
        let table = messages::TableName { namespace: "n".into(), qualifier: "t".into() };
        let region = RegionInfo { table, ..RegionInfo::default() };
        for (name, path) in [
            ("0a.77", "data/n/t/77/f/0a"),
            ("u.v-w=55-0a_SeqId_4_", "data/default/u.v-w/55/f/0a_SeqId_4_"),
            ("m=u.v=55-0a.77", "data/m/u.v/55/f/0a"),
        ] {
            assert_eq!(region.resolve("f", name).path(), path);
        }
    }

    #[test]
    fn only_plain_files_of_known_regions_can_be_added_without_a_snapshot() {
        let file = |name: &str| StoreFile { name: name.into(), reference: Some(vec![1]), size: None };
        let families = vec![FamilyFiles { family: "f".into(), files: vec![file("0a.77"), file("0b.77")] }];
        let data = Data { regions: vec![Region { families, ..Region::default() }], ..Data::default() };
        let (earlier, own) = (Manifest { description: Description::default(), data }, RegionInfo::default().encoded());
        let later = |files: &[(&str, &str)]| {
            let live = |&(region, name): &(&str, &str)| LiveFile {
                region: region.into(),
                family: "f".into(),
                name: name.into(),
            };
            let later = earlier.with_files(files.iter().map(live).collect())?;
            Some(Vec::from_iter(later.entries().map(|(.., it)| (it.name.clone(), it.reference.is_some()))))
        };
        assert_eq!(later(&[(&own, "0a.77"), (&own, "0c")]).unwrap(), [("0a.77".into(), true), ("0c".into(), false)]);
        assert_eq!([later(&[(&own, "0c.77")]), later(&[("88", "0c")])], [None, None]);
    }
}
