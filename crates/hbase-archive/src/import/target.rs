//! What a table must be like for imported cells to be seen in it.

use hbase::{Family, Schema, unescape};

use crate::{Contents, Index};

/// A few hours of a large table need not bring all its regions along.
const LEAST_REGIONS: u64 = 32;
const STORED_BYTES_FOR_A_REGION: u64 = 256 << 20;

/// Cells that expire this soon would hardly outlast their import.
const MARGIN: i64 = 10 * 60_000;

/// The families whose TTL would hide some of the cells.
pub(super) fn expiring<'a>(schema: &Schema, cells: &'a Contents, now: i64) -> Vec<&'a str> {
    let is_expired = |name: &str, oldest: i64| {
        schema.families.get(name).and_then(Family::ttl).is_some_and(|ttl| oldest < now + MARGIN - ttl)
    };
    cells.oldest.iter().filter(|(name, oldest)| is_expired(name, **oldest)).map(|(name, _)| name.as_str()).collect()
}

/// The saved schema, if there is one. A family that it lacks keeps all versions.
pub(crate) fn with_all_families(saved: Option<&Index>, cells: &Contents) -> Schema {
    let (mut schema, mut unknown) = (saved.map(|index| index.schema.clone()).unwrap_or_default(), Family::default());
    schema.attributes.remove("READONLY");
    unknown.set("VERSIONS", i32::MAX);
    cells.oldest.keys().for_each(|name| _ = schema.families.entry(name.clone()).or_insert(unknown.clone()));
    schema
}

/// Takes out, and names, what would act on the imported cells or send them on. Its code may be gone too.
pub(super) fn isolate(schema: &mut Schema) -> Vec<String> {
    let coprocessors = schema.take_coprocessors().into_iter();
    let mut left_out = Vec::from_iter(coprocessors.map(|(name, value)| format!("{name} {value}")));
    for (name, family) in &mut schema.families {
        let scope = family.attributes.get_mut("REPLICATION_SCOPE").filter(|scope| *scope != "0");
        left_out.extend(scope.map(|it| format!("REPLICATION_SCOPE {} of {name}", std::mem::replace(it, "0".into()))));
    }
    left_out
}

/// The saved ones, thinned evenly if they are many for these stored bytes.
pub(crate) fn splits(saved: Option<&Index>, bytes: u64) -> Vec<Vec<u8>> {
    thinned(saved.map_or(&[][..], |index| &index.splits), bytes)
}

fn thinned(all: &[String], bytes: u64) -> Vec<Vec<u8>> {
    let step = (all.len() + 1).div_ceil(LEAST_REGIONS.max(bytes / STORED_BYTES_FOR_A_REGION) as usize);
    all.iter().skip(step - 1).step_by(step).map(|row| unescape(row)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_regions_are_thinned_for_few_bytes() {
        let all = Vec::from_iter((1..128).map(|number| format!("{number:03}")));
        let few = thinned(&all, 1000);
        assert_eq!((few.len(), &few[0][..], &few[30][..]), (31, &b"004"[..], &b"124"[..]));
        assert_eq!([thinned(&all, 1 << 40).len(), thinned(&all[..31], 0).len(), thinned(&[], 0).len()], [127, 31, 0]);
    }
}
