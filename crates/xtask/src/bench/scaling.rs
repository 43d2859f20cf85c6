//! The row in which howdah alone copies ever more files, to show that memory and the time for each stay flat.

use testkit::FileSpec;

use super::arena::{Arena, TARGET};
use super::contestant::{Contestant, Errand};
use super::goal::Verdict;
use super::report;
use super::rows::Name;
use super::timing::median_of;

const MEMORY_LIMIT_MIB: f64 = 128.0;

pub fn run(name: Name, arena: &mut Arena, runs: u16) -> Vec<Verdict> {
    let tenth = (100_000.0 * arena.scale).ceil() as u32;
    eprintln!("writing {} empty files", 15 * tenth);
    let (judge, empty) = (arena.source.judge(), FileSpec::new(0));
    (0..10).for_each(|part| judge.write_tree(&format!("/source/spread/{part}"), tenth, 1000, empty));
    judge.write_tree("/source/flat", 5 * tenth, 5 * tenth, empty);

    let errand = |root| Errand { from: arena.source.url(root), to: arena.target.url(TARGET), ..Errand::default() };
    // Otherwise the first timing, which is the yardstick, would pay for compiling the NameNodes' code.
    arena.copy_untimed(&errand("/source/spread/1"));
    arena.clear_target();

    report::heading(name, "empty files, so the DataNodes take no part");
    let cases = [
        ("/source/spread/0", tenth, "files"),
        ("/source/spread", 10 * tenth, "files"),
        ("/source/flat", 5 * tenth, "in one dir"),
    ];
    let [(base, base_micros, _), larger @ ..] = cases.map(|(root, files, layout)| {
        let (label, tree) = (format!("{files} {layout}"), arena.adopt(root));
        let timing = median_of(runs, || arena.time(Contestant::Howdah, &tree, &errand(root), None));
        report::timing(&label, &timing);
        (label, timing.client.wall * 1e6 / f64::from(files), timing.client.peak_mib)
    });
    let verdicts = larger.into_iter().flat_map(|(label, micros, peak_mib)| {
        [
            Verdict::new(
                peak_mib < MEMORY_LIMIT_MIB,
                format!("{peak_mib:.0} MiB for {label}"),
                format!("under {MEMORY_LIMIT_MIB} MiB"),
            ),
            Verdict::new(
                micros <= base_micros,
                format!("{micros:.0} µs each for {label}"),
                format!("at most the {base_micros:.0} µs for {base}"),
            ),
        ]
    });
    verdicts.collect()
}
