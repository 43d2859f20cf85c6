//! What an operator does with a restored name directory.

use std::path::Path;

use super::Held;

pub(super) const NO_BLOCKS: &str =
    "Metadata does not bring back blocks that are gone: DataNodes erase a deleted file's blocks within seconds.";

pub(super) fn after(held: &Held, directory: &Path) -> Vec<String> {
    let directory = directory.display();
    let (key, tool) = if held.has_txids() { ("dfs.namenode.name.dir", "hdfs") } else { ("dfs.name.dir", "hadoop") };
    let stop = match held.is_ha {
        true => "Stop all NameNodes and failover controllers. Move their name directories aside, and keep them.",
        false => {
            "Stop the NameNode and any SecondaryNameNode. Move their name and checkpoint directories aside, and keep them."
        }
    };
    let guards = match held.has_txids() {
        true => "dfs.namenode.safemode.threshold-pct to 1.1 and dfs.namenode.startup.delay.block.deletion.sec to 86400",
        false => "dfs.safemode.threshold.pct to 1.1",
    };
    let mut steps = vec![
        stop.into(),
        format!(
            "Copy {directory} to each directory of {key}{}, and of the edits if they are kept apart, owned by the NameNode's user.",
            if held.is_ha { " of one NameNode" } else { "" }
        ),
        format!(
            "In hdfs-site.xml set {guards}. Otherwise DataNodes delete every block that this metadata does not know."
        ),
    ];
    if held.is_ha {
        let (copies, while_running) = match held.has_journalnodes {
            true => ("each JournalNode's directory", "With the JournalNodes running, run"),
            false => ("the shared edits directory", "Run"),
        };
        steps.push(format!(
            "Keep a copy of {copies}. {while_running} `hdfs namenode -initializeSharedEdits -force` on that NameNode's host. It \
             erases the journal, from which the NameNode would otherwise replay all later edits."
        ));
    }
    let upgrade = if held.has_txids() { " (in a rolling upgrade, with `-rollingUpgrade started`)" } else { "" };
    steps.push(match held.is_ha {
        true => format!(
            "Start that NameNode{upgrade}. On each other one run `hdfs namenode -bootstrapStandby`, and start it. Start the \
             controllers, or make one NameNode active."
        ),
        false => format!("Start the NameNode of Hadoop {}{upgrade}. It stays in safe mode.", held.release.escape_debug()),
    });
    if held.storage.ctime.is_none() {
        steps.push("If DataNodes refuse it, give cTime in current/VERSION the value that theirs have.".into());
    }
    let force = if held.storage.layout.has_striped_blocks() {
        " (`forceExit`, if it has found blocks from the future)"
    } else {
        ""
    };
    steps.push(format!("Run `{tool} fsck /`, which names the files that lack blocks. {NO_BLOCKS}"));
    steps.push(format!(
        "When you accept the result, run `{tool} dfsadmin -safemode leave`{force}, and take those settings out again."
    ));
    steps
}
