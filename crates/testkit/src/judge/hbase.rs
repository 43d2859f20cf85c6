//! HBase's own client, as the judge of what a table holds. Bytes are written as in HBase's shell: `\x00`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::JudgeProcess;

type Attributes<'a> = &'a [(&'a str, &'a str)];

/// It is cheap to clone, and any thread may use it.
#[derive(Clone)]
pub struct HBaseJudge(Arc<JudgeProcess>);

/// One table, which need not exist.
#[derive(Clone)]
pub struct HBaseTable {
    judge: HBaseJudge,
    pub name: String,
}

#[derive(Clone, Copy, Serialize)]
pub enum Marker {
    Version,
    Column,
    FamilyVersion,
    Family,
}

/// A put, or a delete marker.
#[derive(Clone, Serialize)]
pub struct Mutation {
    row: String,
    family: String,
    qualifier: String,
    time: i64,
    kind: Option<Marker>,
    value: String,
    noise: usize,
    ttl: Option<i64>,
}

/// What a scan of all versions has shown.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Scanned {
    pub count: u64,
    /// Of keys, kinds, tags and values.
    pub digest: String,
    /// Up to 200, as `ROW FAMILY:QUALIFIER TIME KIND [TAGS] VALUE`.
    pub first: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum Exporter {
    MapReduce,
    Coprocessor,
}

impl Mutation {
    /// `column` is `FAMILY:QUALIFIER`.
    pub fn put(row: &str, column: &str, time: i64, value: &str) -> Self {
        let (family, qualifier) = column.split_once(':').unwrap_or((column, ""));
        let [row, family, qualifier, value] = [row, family, qualifier, value].map(String::from);
        Self { row, family, qualifier, time, kind: None, value, noise: 0, ttl: None }
    }

    pub fn delete(row: &str, column: &str, time: i64, marker: Marker) -> Self {
        Self { kind: Some(marker), ..Self::put(row, column, time, "") }
    }

    /// Adds this many random bytes to the value.
    pub fn with_noise(self, noise: usize) -> Self {
        Self { noise, ..self }
    }

    pub fn with_ttl(self, millis: i64) -> Self {
        Self { ttl: Some(millis), ..self }
    }
}

impl HBaseJudge {
    pub(crate) fn new(process: Arc<JudgeProcess>) -> Self {
        Self(process)
    }

    pub fn table(&self, name: &str) -> HBaseTable {
        HBaseTable { judge: self.clone(), name: name.into() }
    }

    pub fn tables(&self) -> Vec<String> {
        self.table("").call("tables", json!({}))
    }
}

impl HBaseTable {
    #[track_caller]
    pub(super) fn call<T: DeserializeOwned>(&self, op: &str, mut args: Value) -> T {
        args["table"] = self.name.as_str().into();
        match self.judge.0.call(json!({ "op": op, "args": args })) {
            Ok(result) => serde_json::from_value(result).expect("the judge's reply has the agreed shape"),
            Err(error) => panic!("the judge failed to {op} {}: {error}", self.name),
        }
    }

    #[track_caller]
    pub(super) fn tell(&self, op: &str, args: Value) {
        self.call::<bool>(op, args);
    }

    /// With its namespace.
    #[track_caller]
    pub fn create(&self, families: &[(&str, Attributes)], splits: &[&str], attributes: Attributes) {
        self.tell("create", json!({ "families": families, "splits": splits, "attributes": attributes }));
    }

    pub fn drop(&self) {
        self.tell("drop", json!({}));
    }

    pub fn exists(&self) -> bool {
        self.judge.tables().contains(&self.name)
    }

    /// The attributes of each.
    pub fn families(&self) -> BTreeMap<String, BTreeMap<String, String>> {
        self.call("families", json!({}))
    }

    /// The rows at which its regions begin.
    pub fn regions(&self) -> Vec<String> {
        self.call("regions", json!({}))
    }

    #[track_caller]
    pub fn write(&self, cells: impl IntoIterator<Item = Mutation>) {
        self.tell("write", json!({ "cells": Vec::from_iter(cells) }));
    }

    /// Rows of five cells and about 1 KB in the family `f`, with random hexadecimal keys and evenly spread times.
    #[track_caller]
    pub fn load(&self, rows: u64, times: Range<i64>) {
        self.tell("load", json!({ "rows": rows, "from": times.start, "to": times.end }));
    }

    /// What an application sees.
    #[track_caller]
    pub fn visible(&self) -> Scanned {
        self.call("read", json!({ "raw": false, "from": 0, "to": i64::MAX }))
    }

    /// With markers, and the cells that they hide.
    #[track_caller]
    pub fn raw(&self, times: Range<i64>) -> Scanned {
        self.call("read", json!({ "raw": true, "from": times.start, "to": times.end }))
    }

    #[track_caller]
    fn rearrange(&self, how: &str, row: &str) {
        self.tell("rearrange", json!({ "how": how, "row": row }));
    }

    pub fn flush(&self) {
        self.rearrange("flush", "");
    }

    /// Of the family `f`.
    pub fn lift_ttl(&self) {
        self.rearrange("lift", "");
    }

    pub fn disable(&self) {
        self.rearrange("disable", "");
    }

    /// A flush, and a major compaction. Each region must keep a cell.
    pub fn compact(&self) {
        self.rearrange("compact", "");
    }

    pub fn split(&self, row: &str) {
        self.rearrange("split", row);
    }

    /// Its last two regions.
    pub fn merge(&self) {
        self.rearrange("merge", "");
    }

    /// Each region, to another server.
    pub fn move_regions(&self) {
        self.rearrange("move", "");
    }

    /// Returns how many of its blocks were in the servers' caches.
    pub fn evict(&self) -> u64 {
        self.call("evict", json!({}))
    }

    /// `right` is such as `READ`.
    pub fn grant(&self, user: &str, right: &str, family: Option<&str>) {
        self.tell("grant", json!({ "user": user, "right": right, "family": family }));
    }

    /// Raw, and of all versions. `compression` is such as `("BLOCK", "DefaultCodec")`.
    #[track_caller]
    pub fn export(&self, by: Exporter, url: &str, times: Range<i64>, compression: Option<(&str, &str)>) {
        let args = json!({ "url": url, "raw": true, "from": times.start, "to": times.end, "compression": compression });
        assert_eq!(self.call::<i32>(&format!("export_by_{by:?}").to_lowercase(), args), 0, "{by:?} Export failed");
    }

    /// By HBase's own Import. The URL may be a glob.
    #[track_caller]
    pub fn import(&self, url: &str) {
        assert_eq!(self.call::<i32>("import", json!({ "url": url })), 0, "Import failed");
    }
}
