//! The rows of HBase archives whose tables are nothing like the usual one.

use std::path::Path;

use testkit::Mutation;

use super::super::goal::Verdict;
use super::super::report;
use super::super::rows::Name;
use super::{DAY, HOUR, Site, WARM_UP_RUNS, one_chunk};

pub fn wide_rows(name: Name, howdah: &Path, scale: f64, runs: u16) -> Vec<Verdict> {
    race(name, Site::with_an_empty_table(howdah), (100.0 * scale, 10_000, 100), runs)
}

pub fn large_cells(name: Name, howdah: &Path, scale: f64, runs: u16) -> Vec<Verdict> {
    race(name, Site::with_an_empty_table(howdah), (60.0 * scale, 1, 4_000_000), runs)
}

fn race(name: Name, site: Site, (rows, columns, length): (f64, i64, usize), runs: u16) -> Vec<Verdict> {
    for row in 0..rows.ceil() as i64 {
        let (key, time) = (format!("{:x}{row}", row % 16), DAY.start + row % 24 * HOUR);
        site.table
            .write((0..columns).map(|n| Mutation::put(&key, &format!("f:c{n}"), time + n, "").with_noise(length)));
    }
    site.table.flush();
    report::heading(name, &format!("{rows} rows, each of {columns} cells of {length} random bytes"));
    one_chunk(&site, site.time_howdah(runs, WARM_UP_RUNS), 2.0)
}
