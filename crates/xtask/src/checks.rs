//! The lints and the tests.

use testkit::{Hadoop, setup};

use crate::workspace::{cargo, command, root, run_visibly};

const SHELL_SCRIPTS: [&str; 4] =
    [".ci/run", "dist/debian/postinst", "crates/fuzz/instrument.sh", "crates/testkit/src/watchdog.sh"];
const PAGE: &str = "crates/server/src/web/page";

/// Most tests spend most of their time waiting, for a poll, a time-out or a limit on bandwidth.
const TESTS_FOR_A_CORE: usize = 3;
/// Beyond this they only queue for the clusters that they share.
const MOST_TESTS_AT_ONCE: usize = 16;

pub fn lint() {
    run_visibly(&mut cargo(&["fmt", "--all", "--check"]));
    run_visibly(&mut cargo(&[
        "clippy",
        "--workspace",
        "--all-targets",
        "--features=howdah/simulation",
        "--",
        "-D",
        "warnings",
    ]));
    run_visibly(command(setup::SHELLCHECK.program("shellcheck")).args(SHELL_SCRIPTS));
    setup::lint_java();
    run_visibly(setup::typescript().current_dir(root().join(PAGE)));
    run_visibly(setup::biome().args(["check", "--error-on-warnings"]).current_dir(root().join(PAGE)));
}

#[derive(clap::Args)]
pub struct TestOptions {
    /// Also run the slow tests, which are marked #[ignore]
    #[arg(long)]
    full: bool,
    /// Run only the tests whose names contain this
    filter: Option<String>,
}

pub fn test(options: &TestOptions) {
    setup::prepare(&[Hadoop::V3_4_2, Hadoop::V2_7_3, Hadoop::V1_2_1]);
    if options.full {
        setup::prepare(&[Hadoop::V3_5_0]);
    }
    let mut test = cargo(&["test", "--workspace", "--no-fail-fast", "--"]);
    if std::env::var_os("RUST_TEST_THREADS").is_none() {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        test.arg(format!("--test-threads={}", (TESTS_FOR_A_CORE * cores).min(MOST_TESTS_AT_ONCE)));
    }
    run_visibly(test.args(options.full.then_some("--include-ignored")).args(&options.filter));
}
