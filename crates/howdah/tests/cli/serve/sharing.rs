//! The limits that all jobs share.

use std::time::{Duration, Instant};

use testkit::FileSpec;

use super::{Site, job};
use crate::spot::{Spot, pair};

#[test]
fn a_mirror_and_a_repository_share_one_bandwidth() {
    let (source, mirror) = pair(&[]);
    source.write("a", FileSpec::new(1 << 20));
    let jobs =
        [("a", mirror), ("b", Spot::local())].map(|(name, to)| job(name, &source, &to, "schedule = \"every 1d\""));
    let site =
        Site::new(&(jobs.concat() + "[serve]\nbandwidth = { \"00:00\" = \"512KiB\", \"12:00\" = \"512 KiB/s\" }"));
    let (began, served) = (Instant::now(), site.serve());
    ["a", "b"].iter().for_each(|name| _ = served.wait_for_backups(name, 1));
    assert!(began.elapsed() > Duration::from_millis(3800), "{:?}", began.elapsed());
}
