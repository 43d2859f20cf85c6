//! What the source deletes or replaces stays in the mirror until a point holds it.

use serde_json::json;
use testkit::{Aspect, FileSpec};

use super::{BALLAST, Followed, catch_up, data_of, stop};
use crate::backups::snapshots;
use crate::spot::Spot;

#[test]
fn a_version_that_came_and_went_between_two_points_gets_a_point_of_its_own() {
    let job = Followed::new(&["appended"], "keep = { last = 2 }");
    let (source, judge, served) = (&job.source, &job.source.judge, job.serve());
    let names = ["deleted", "overwritten", "truncated", "renamed-over", "now-a-directory", "gone/inside", "left"];
    judge.write_all(names.map(|name| (source.at(name), FileSpec::new(3000).block_size(2048))));
    judge.append(&source.at("appended"), 100);
    catch_up(&served);
    let before = data_of(source);

    ["deleted", "renamed-over", "now-a-directory", "gone"].iter().for_each(|name| judge.delete(&source.at(name)));
    ["overwritten", "appended", "other", "now-a-directory/x"].iter().for_each(|it| source.write(it, FileSpec::new(50)));
    judge.rename(&source.at("other"), &source.at("renamed-over"));
    judge.truncate(&source.at("truncated"), 2048);
    judge.rename(&source.at("left"), &source.parent().at("left"));
    assert_eq!(catch_up(&served)["failed"], 0);
    served.kill();
    let assert_holds_all = |spot: &Spot| {
        let mut tree = data_of(spot);
        tree.retain(|name, _| name != "other");
        before.assert_same(&tree, &[Aspect::Content]);
    };
    assert_holds_all(&job.mirror);

    assert!(job.howdah("backup", &["--dry-run"]).run().code == Some(0));
    job.back_up(&[]);
    assert_eq!(job.states(), ["complete", "followed", "complete"]);
    let (point, restored) = (job.points()[1]["name"].as_str().unwrap().to_owned(), Spot::local());
    job.howdah("restore", &["--point", &point, "--to", &restored.url]).report(0);
    assert_holds_all(&restored);
    job.howdah("verify", &["--point", &point]).report(0);
    assert_eq!(job.howdah("points", &["--path", "deleted"]).report(0)["vanished"]["last_in"], json!(point));

    // It stays as long as the point after it, and takes no other's place.
    job.back_up(&[]);
    assert_eq!(job.states(), ["followed", "complete", "complete"]);
    job.back_up(&[]);
    assert_eq!(job.states(), ["complete"; 2]);
}

#[test]
fn the_guard_and_the_alarm_weigh_what_the_last_point_had() {
    let job = Followed::new(&["stays"], "");
    let (source, judge, served) = (&job.source, &job.source.judge, job.serve());
    judge.write_tree(&source.at("passing"), 2 * BALLAST, 100, FileSpec::new(0));
    catch_up(&served);
    judge.delete(&source.at("passing"));
    stop(served);
    assert!(job.back_up(&[])["alert"].is_null());

    let served = job.serve();
    source.write("brief", FileSpec::new(10));
    catch_up(&served);
    ["ballast", "brief"].iter().for_each(|name| judge.delete(&source.at(name)));
    stop(served);
    for name in ["one", "two"] {
        job.howdah("backup", &[]).run().exits(3).says("--allow-mass-delete");
        source.write(name, FileSpec::new(10));
        stop(job.serve());
        job.assert_has(&[name]);
    }
    assert_eq!(job.mirror.join("ballast").files().len(), BALLAST as usize);
    assert!(job.back_up(&["--allow-mass-delete"])["alert"].is_string());
    assert_eq!(job.states(), ["complete", "followed", "complete", "followed", "complete"]);
    assert_eq!(
        Vec::from_iter(job.points().iter().map(|it| !it["pinned"].is_null())),
        [false, false, true, true, false]
    );
    assert_eq!(snapshots(&job.mirror).len(), 5);
}

#[test]
fn files_that_following_has_overwritten_raise_the_alarm() {
    let job = Followed::new(&[], "");
    let served = job.serve();
    job.source.judge.write_tree(&job.source.at("ballast"), BALLAST, BALLAST, FileSpec::new(2016));
    catch_up(&served);
    job.assert_equal();
    stop(served);
    assert!(job.back_up(&[])["alert"].is_string());
}

#[test]
fn new_bytes_at_the_old_length_and_time_open_no_directory_and_reach_the_next_point() {
    let job = Followed::new(&[], "");
    let (source, judge, names) = (&job.source, &job.source.judge, ["closed/seen", "unseen"]);
    for name in names {
        source.write(name, FileSpec::new(3000).block_size(2048));
        judge.set_times(&source.at(name), 1_000_000, 2_000_000);
    }
    judge.set_mode(&source.at("closed"), 0o700);
    let rewrite = |name| {
        judge.truncate(&source.at(name), 2048);
        judge.append(&source.at(name), 952);
        judge.set_times(&source.at(name), 1_000_000, 2_000_000);
    };
    let served = job.serve();
    rewrite("closed/seen");
    judge.set_mode(&source.at("closed"), 0o755);
    catch_up(&served);
    stop(served);
    assert!(!job.mirror.judge.as_user("eve").can_read(&job.mirror.at("closed/seen")));
    rewrite("unseen");
    assert!(names.iter().all(|name| judge.read(&source.at(name)) != job.mirror.judge.read(&job.mirror.at(name))));
    job.back_up(&[]);
}

#[test]
fn a_directory_with_leftovers_lets_in_only_those_whom_both_sides_do() {
    let job = Followed::new(&[], "");
    let source = job.source.clone().with(&["acl/old", "group/old", "owner/old", "rewritten/old"]);
    let judge = &source.judge;
    for (name, mode) in [("acl", 0o700), ("group", 0o750), ("owner", 0o700), ("rewritten", 0o700)] {
        judge.set_owner(&source.at(name), "ann", "staff");
        judge.set_mode(&source.at(name), mode);
    }
    judge.add_acl(&source.at("acl"), "user:bob:r-x,user:cy:r-x");
    let served = job.serve();
    ["acl/old", "group/old", "owner/old"].iter().for_each(|name| judge.delete(&source.at(name)));
    source.write("rewritten/old", FileSpec::new(50_000));
    judge.add_acl(&source.at("acl"), "user:bob:---,user:eve:r-x");
    judge.set_owner(&source.at("group"), "ann", "guests");
    judge.set_owner(&source.at("owner"), "eve", "staff");
    judge.set_mode(&source.at("rewritten"), 0o755);
    let new = ["acl/new", "group/new", "owner/new"];
    new.iter().for_each(|name| source.write(name, FileSpec::new(10)));
    assert_eq!(catch_up(&served)["failed"], 0);
    job.assert_has(&new);
    let can_read = |(user, name)| job.mirror.judge.as_user(user).can_read(&job.mirror.at(name));
    assert!(can_read(("cy", "acl/new")));
    let kept_out =
        [("bob", "acl/new"), ("eve", "acl/old"), ("ann", "owner/new"), ("eve", "owner/old"), ("eve", "rewritten/old")];
    assert_eq!(kept_out.map(can_read), [false; 5]);
    stop(served);
    job.back_up(&[]);
}

#[test]
fn a_deleted_file_does_not_go_with_its_directory_into_a_result() {
    let job = Followed::new(&[], "");
    let (source, served) = (job.source.clone().with(&["scratch/failed", "scratch/part-0"]), job.serve());
    source.judge.delete(&source.at("scratch/failed"));
    source.judge.rename(&source.at("scratch"), &source.at("result"));
    catch_up(&served);
    job.assert_has(&["result"]);
}

#[test]
fn a_deleted_file_is_not_opened_to_those_whom_its_directory_kept_out() {
    let job = Followed::new(&[], "");
    let source = job.source.clone().with(&["opened/secret", "closed/moved/secret", "closed/moved/plain", "clean/a"]);
    let judge = &source.judge;
    ["opened", "closed", "clean"].iter().for_each(|name| judge.set_mode(&source.at(name), 0o700));
    let served = job.serve();
    ["opened/secret", "closed/moved/secret"].iter().for_each(|name| judge.delete(&source.at(name)));
    ["opened", "clean"].iter().for_each(|name| judge.set_mode(&source.at(name), 0o755));
    judge.rename(&source.at("closed/moved"), &source.at("moved"));
    source.write("opened/new", FileSpec::new(10));
    assert_eq!(catch_up(&served)["failed"], 0);
    job.assert_has(&["opened/new", "moved", "clean"]);
    let can_read = |name| job.mirror.judge.as_user("eve").can_read(&job.mirror.at(name));
    assert_eq!(
        ["opened/secret", "closed/moved/secret", "moved/plain", "clean/a"].map(can_read),
        [false, false, true, true]
    );
    stop(served);
    job.back_up(&[]);
}
