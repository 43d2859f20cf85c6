//! The attributes by which the two tables of a migration say how far it has come.

use hbase::Schema;

use super::UNFINISHED;

/// On the source: `1 STATE TARGET`, where the state is `stopped`, `stopped-already` or `moved`.
pub(super) const TO: &str = "howdah.migrated_to";
/// On the target: `1 STATE SOURCE`, where the state is `pending` or `done`.
pub(super) const FROM: &str = "howdah.migrated_from";
const READ_ONLY: &str = "READONLY";

/// The schema as it was before a migration or a restore touched it.
pub(super) fn without_marks(mut schema: Schema) -> Schema {
    if schema.attributes.remove(TO).is_some_and(|mark| !mark.starts_with("1 stopped-already ")) {
        schema.attributes.remove(READ_ONLY);
    }
    schema.attributes.retain(|key, _| key != FROM && key != UNFINISHED);
    schema
}

pub(super) fn marked(schema: &Schema, key: &str, state: &str, other: &str, is_read_only: bool) -> Schema {
    let mut schema = schema.clone();
    schema.attributes.insert(key.into(), format!("1 {state} {other}"));
    schema.attributes.extend(is_read_only.then(|| (READ_ONLY.into(), "true".into())));
    schema
}

/// Nothing without a mark, and an empty state for one that is not about `other`.
pub(super) fn state_of<'a>(schema: &'a Schema, key: &str, other: &str) -> Option<&'a str> {
    let mark = schema.attributes.get(key)?;
    Some(mark.strip_prefix("1 ").and_then(|it| it.strip_suffix(other)?.strip_suffix(' ')).unwrap_or_default())
}
