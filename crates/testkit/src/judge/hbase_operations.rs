//! What applications and operators do to HBase around a backup or a migration.

use std::collections::BTreeMap;

use serde_json::json;

use super::{HBaseJudge, HBaseTable, Mutation};

impl HBaseJudge {
    pub fn snapshots(&self) -> Vec<String> {
        self.table("").call("snapshots", json!({}))
    }

    /// Each server begins a new log.
    pub fn roll_logs(&self) {
        self.table("").tell("operate", json!({ "how": "roll" }));
    }

    /// It returns before the daemons have ended.
    pub fn shut_down(&self) {
        self.table("").tell("operate", json!({ "how": "shut_down" }));
    }
}

impl HBaseTable {
    /// Every visible version of each row, as `FAMILY:QUALIFIER TIME VALUE`.
    #[track_caller]
    pub fn rows(&self) -> BTreeMap<String, Vec<String>> {
        self.call("rows", json!({}))
    }

    /// A cell in the family `f`, with the server's time. Returns whether it was acknowledged.
    pub fn try_put(&self, row: &str, is_logged: bool) -> bool {
        self.call("try_put", json!({ "row": row, "logged": is_logged }))
    }

    /// One file, of cells in the family `f`.
    #[track_caller]
    pub fn bulk_load(&self, cells: impl IntoIterator<Item = Mutation>) {
        self.bulk_load_as(["NONE", "NONE", "none"], cells);
    }

    /// The blocks' encoding and codec as HBase names them, and whether tags are `none`, `plain` or `compressed`.
    #[track_caller]
    pub fn bulk_load_as(&self, [encoding, codec, tags]: [&str; 3], cells: impl IntoIterator<Item = Mutation>) {
        let cells = Vec::from_iter(cells);
        self.tell("bulk_load", json!({ "encoding": encoding, "codec": codec, "tags": tags, "cells": cells }));
    }

    pub fn truncate(&self) {
        self.tell("operate", json!({ "how": "truncate" }));
    }

    /// Its first. Only on 2.6.
    pub fn truncate_region(&self) {
        self.tell("operate", json!({ "how": "truncate_region" }));
    }

    /// It returns before the compaction has ended.
    pub fn compact_mob(&self) {
        self.tell("operate", json!({ "how": "compact_mob" }));
    }

    pub fn snapshot(&self, name: &str) {
        self.tell("operate", json!({ "how": "snapshot", "snapshot": name }));
    }

    pub fn create_from(&self, snapshot: &str) {
        self.tell("operate", json!({ "how": "clone", "snapshot": snapshot }));
    }
}
