//! The scene in which a tree is copied, changed and copied again.

use testkit::{FileSpec, Judge};

use super::Stage;

pub fn play(stage: &Stage) {
    let judge = stage.production.judge();
    let (source, target) = (&stage.production.url("/data"), &stage.recovery.url("/data"));

    stage.say("Apache's Java client fills production.");
    fill(&judge);
    stage.howdah(&["ls", "-R", &format!("{source}/tables")], 0);

    stage.say("Copy it to recovery.");
    stage.howdah(&["copy", source, target], 0);
    stage.show_that_java_agrees(source, target);

    stage.say("Production changes: a log grows, a file comes, another goes, and a mode tightens.");
    judge.append("/data/logs/server.log", 300_000);
    judge.write("/data/tables/orders/part-2", FileSpec::new(5 << 20));
    judge.delete("/data/tables/customers/part-1");
    judge.set_mode("/data/tables/customers/part-0", 0o600);
    stage.howdah(&["diff", source, target], 1);

    stage.say("Copy again. Only the changes move.");
    stage.howdah(&["copy", "--delete", source, target], 0);
    stage.howdah(&["diff", source, target], 0);
    stage.show_that_java_agrees(source, target);
}

fn fill(judge: &Judge) {
    judge.write_tree("/data/events", 500, 50, FileSpec::new(4096));
    judge.write_all([
        ("/data/logs/server.log", FileSpec::new(20 << 20)),
        ("/data/tables/orders/part-0", FileSpec::new(200 << 20)),
        ("/data/tables/orders/part-1", FileSpec::new(60 << 20)),
        ("/data/tables/customers/part-0", FileSpec::new(3 << 20)),
        ("/data/tables/customers/part-1", FileSpec::new(2 << 20)),
    ]);
    judge.set_owner("/data/tables/customers", "alice", "staff");
    judge.set_mode("/data/tables/customers", 0o750);
    judge.add_acl("/data/tables/customers", "user:carol:r-x");
    judge.set_xattr("/data/tables/orders", "user.format", "parquet");
}
