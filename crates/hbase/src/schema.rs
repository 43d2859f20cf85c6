//! A table's families and settings. Bytes that are not plain text are escaped.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::messages::{FamilySchema, Pair, TableSchema};
use crate::{TableName, escape, unescape};

type Settings = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    pub attributes: Settings,
    pub configuration: Settings,
    pub families: BTreeMap<String, Family>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Family {
    pub attributes: Settings,
    pub configuration: Settings,
}

fn settings(pairs: Vec<Pair>) -> Settings {
    pairs.iter().map(|pair| (escape(&pair.name), escape(&pair.value))).collect()
}

fn pairs(settings: &Settings) -> Vec<Pair> {
    settings.iter().map(|(name, value)| Pair { name: unescape(name), value: unescape(value) }).collect()
}

impl Schema {
    pub fn is_read_only(&self) -> bool {
        self.attributes.get("READONLY").is_some_and(|it| it.eq_ignore_ascii_case("true"))
    }

    /// Unless a write asks to be logged.
    pub fn is_unlogged(&self) -> bool {
        self.attributes.get("DURABILITY").is_some_and(|it| it.eq_ignore_ascii_case("SKIP_WAL"))
    }

    /// Each with its attribute's name.
    pub fn take_coprocessors(&mut self) -> Vec<(String, String)> {
        self.attributes.extract_if(.., |name, _| name.to_lowercase().starts_with("coprocessor$")).collect()
    }

    pub fn has_mob(&self) -> bool {
        self.families.values().any(|family| family.is_on("IS_MOB"))
    }

    pub(crate) fn of_message(TableSchema { attributes, families, configuration, .. }: TableSchema) -> Schema {
        let family = |FamilySchema { name, attributes, configuration }| {
            (escape(&name), Family { attributes: settings(attributes), configuration: settings(configuration) })
        };
        let families = families.into_iter().map(family).collect();
        Schema { attributes: settings(attributes), configuration: settings(configuration), families }
    }

    pub(crate) fn message(&self, table: &TableName) -> TableSchema {
        let families = self.families.iter().map(|(name, Family { attributes, configuration })| FamilySchema {
            name: unescape(name),
            attributes: pairs(attributes),
            configuration: pairs(configuration),
        });
        let (attributes, configuration) = (pairs(&self.attributes), pairs(&self.configuration));
        TableSchema { name: table.message(), attributes, families: families.collect(), configuration }
    }

    /// In milliseconds, with its family.
    pub fn shortest_ttl(&self) -> Option<(i64, &str)> {
        self.families.iter().filter_map(|(name, family)| Some((family.ttl()?, name.as_str()))).min()
    }
}

impl Family {
    pub fn set(&mut self, attribute: &str, value: impl ToString) {
        self.attributes.insert(attribute.into(), value.to_string());
    }

    fn number(&self, attribute: &str) -> Option<i32> {
        self.attributes.get(attribute)?.trim().parse().ok()
    }

    /// In milliseconds. Nothing if its cells live for ever.
    pub fn ttl(&self) -> Option<i64> {
        self.number("TTL").filter(|seconds| (0..i32::MAX).contains(seconds)).map(|seconds| i64::from(seconds) * 1000)
    }

    pub fn lift_ttl(&mut self) {
        self.set("TTL", i32::MAX);
    }

    pub fn versions(&self) -> i32 {
        self.number("VERSIONS").unwrap_or(1)
    }

    pub fn is_on(&self, attribute: &str) -> bool {
        self.attributes.get(attribute).is_some_and(|it| it.eq_ignore_ascii_case("true"))
    }
}
