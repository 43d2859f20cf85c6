//! `-filelimit`, `-sizelimit`, `-m` and `-bandwidth`.

use std::time::{Duration, Instant};

use testkit::FileSpec;

use super::{counter, distcp};
use crate::clusters::{FAR, NEAR};
use crate::command::SLOW_FILE;
use crate::spot::{Spot, pair};

#[test]
fn repeated_runs_under_a_limit_get_through_the_tree_and_delete_last() {
    let source = Spot::on(&NEAR).with(&["a", "b", "d/c", "d/e/f", "g/h"]);
    for limit in ["-filelimit 2", "-sizelimit 2k"] {
        let target = Spot::on(&FAR).with(&["extra"]);
        for (copied, has_extra) in [(2, true), (2, true), (1, false)] {
            let ended = distcp(&format!("-update -delete {limit}"), &[&source, &target]).run();
            assert_eq!((counter(ended.exits(0), "COPY"), target.join("extra").exists()), (Some(copied), has_extra));
            assert_eq!(ended.stderr.contains("left for another run"), has_extra);
        }
        target.assert_has_bytes_of(&source);
    }
    distcp("-sizelimit 999", &[&source, &Spot::on(&FAR)]).run().exits(0).says("over the size limit by itself");
}

#[test]
fn maps_cap_the_files_under_way_and_share_the_bandwidth_of_all() {
    let (source, target) = pair(&[]);
    (0..6).for_each(|index| source.write(&index.to_string(), FileSpec::new(SLOW_FILE / 4)));
    let (began, mut most) = (Instant::now(), 0);
    let run = distcp("-m 2 -bandwidth 0.25", &[&source, &target]).start().pause_when(|| {
        let files = if target.exists() { target.files() } else { Vec::new() };
        let staged = files.iter().filter(|name| name.starts_with('.')).count();
        most = most.max(staged);
        files.len() - staged >= 4
    });
    run.resume().exits(0);
    assert_eq!(most, 2);
    assert!(began.elapsed() > Duration::from_millis(2800), "1.5 MiB at 0.5 MiB a second took {:?}", began.elapsed());
    target.assert_has_bytes_of(&source);
}
