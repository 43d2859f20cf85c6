//! As a job of `howdah serve`.

use serde_json::Value;
use testkit::wait_until;

use super::{FIRST, Guarded};
use crate::serve::{NEVER, Served, Site, total};

pub(super) fn serve(site: &Guarded, more: &str) -> Served {
    let (source, target, conf) = (&site.url, &site.repo.url, site.cluster.conf_dir());
    let cluster = source.trim_start_matches("namenode://");
    Site::new(&format!(
        "[cluster.'{cluster}']\nconf = {conf:?}\n[job.meta]\nsource = '{source}'\ntarget = '{target}'\ncontinuous = true\n\
         schedule = '{NEVER}'\n{more}"
    ))
    .serve()
}

/// Until all that has been done so far is stored.
pub(super) fn catch_up(served: &Served) {
    let now = jiff::Timestamp::now();
    let reached = |job: &Value| job["following"]["caught_up_to"].as_str().map(|time| time.parse().unwrap());
    served.wait_for("meta", |job| reached(job) >= Some(now));
}

#[test]
#[ignore = "starts a cluster of its own"]
fn a_job_follows_a_namenode_through_backups_and_a_rollback() {
    let site = Guarded::new(Guarded::bare());
    let (judge, served) = (site.cluster.judge(), serve(&site, "before = 'echo settings > \"$HOWDAH_OUTPUT/site\"'"));
    served.wait_for_backups("meta", 1);
    let checked = served.site.howdah(&["check"]).run();
    assert!(checked.exits(0).stdout.contains("serves the image"), "{}", checked.stdout);
    let saved = crate::repositories::fresh();
    site.repo.ask("restore", &["--path", ".howdah-output", "--to", saved.to_str().unwrap()]).report(0);
    assert_eq!(std::fs::read_to_string(saved.join("site")).unwrap(), "settings\n");

    let has_a_tail =
        |point: u32| site.repo.objects("tails").iter().any(|it| it.to_str().unwrap().ends_with(&format!("-{point}/1")));
    for round in 0..3 {
        judge.mkdir(&format!("/round-{round}"));
        catch_up(&served);
        assert_eq!(site.backup().report(0)["edits"], 0, "what was followed is fetched again");
        judge.mkdir(&format!("/after-{round}"));
        wait_until("the newest point is followed", || has_a_tail(round + 2));
    }
    assert!(!has_a_tail(1), "a spent tail stays");
    catch_up(&served);
    assert_eq!(site.drill().report(0)["loaded_files"], 7);

    site.lose_and_restore(&["--point", "2", "--discard-later"]);
    site.cluster.restart(FIRST);
    judge.mkdir("/anew");
    served.wait_for("meta", |job| total(job, "backup", "done") == 2 && job["alarm"].is_string());
    judge.mkdir("/followed-anew");
    catch_up(&served);
    served.kill();
    site.lose_and_restore(&[]);
    site.cluster.restart(FIRST);
    assert_eq!(judge.list("/").names(), ["anew", "followed-anew", "round-0"]);
}
