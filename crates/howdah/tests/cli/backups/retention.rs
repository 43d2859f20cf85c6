//! What is pruned, and what never is.

use testkit::FileSpec;

use super::{Job, name_of, snapshots};
use crate::clusters::{FAR, NEAR};
use crate::command::howdah;
use crate::spot::Spot;

fn numbers(directory: &Spot) -> Vec<u32> {
    snapshots(directory).iter().filter_map(|name| name.strip_prefix("howdah-")?[..6].parse().ok()).collect()
}

#[test]
fn each_side_keeps_what_was_asked_for_and_what_howdah_did_not_make() {
    let job = Job::new(&["a"]);
    job.back_up(&["--pin"]);
    let other = Job { mirror: Spot::on(&FAR), ..job.clone() };
    other.backup(&[]).report(0);
    [&job.source, &job.mirror].iter().for_each(|side| side.judge.snapshot(&side.path, "theirs"));
    (0..4).for_each(|_| _ = job.backup(&[]).report(0));
    job.ask("prune", &[]).run().exits(2).says("--keep-daily");
    assert_eq!(
        job.ask("prune", &["--keep-last", "1", "--dry-run"]).report(0)["pruned"]["points"].as_array().unwrap().len(),
        3
    );
    assert_eq!(numbers(&job.mirror), [1, 3, 4, 5, 6]);

    job.back_up(&["--keep-last", "3", "--source-keep-last", "1"]);
    assert_eq!((numbers(&job.mirror), numbers(&job.source)), (vec![1, 5, 6, 7], vec![2, 7]));
    let mistake = ["--keep-last", "9", "--source-keep-last", "1", "--source", &job.mirror.url];
    job.ask("prune", &mistake).run().exits(3).says("it is the mirror");
    job.ask("pin", &["1", "--remove"]).run().exits(0);
    job.ask("pin", &["5", "--reason", "audit"]).run().exits(0);
    job.ask("prune", &["--keep-yearly", "5", "--source", &job.source.url]).run().exits(0);
    assert_eq!((numbers(&job.mirror), numbers(&job.source)), (vec![5, 7], vec![2, 7]));
    assert!([&job.source, &job.mirror].iter().all(|side| snapshots(side).contains(&"theirs".into())));
    assert!([job, other].iter().all(|job| job.back_up(&[])["compared"].is_null()));
}

#[test]
fn incomplete_points_do_not_rotate_the_last_complete_one_out() {
    let job = Job::new(&["a"]);
    job.back_up(&[]);
    job.source.write("bad", FileSpec::new(10));
    NEAR.replicas(&job.source.at("bad"))[0].flip_bit(0);
    (0..3).for_each(|_| _ = job.backup(&["--keep-last", "1"]).report(1));
    assert_eq!((numbers(&job.mirror), numbers(&job.source)), (vec![1, 4], vec![1, 4]));
}

#[test]
fn much_that_is_overwritten_pins_the_point_before() {
    let job = Job::new(&[]);
    job.back_up(&["--keep-last", "1"]);
    job.source.clone().with(&["z/0", "z/1"]);
    let good = job.back_up(&["--keep-last", "1"]);
    assert!(good["alert"].is_null());
    job.source.clone().with(&["z/0", "z/1", "z/2"]);
    job.backup(&["--keep-last", "1"])
        .run()
        .exits(0)
        .says(&format!("ALERT: {} is now pinned", name_of(&good)))
        .says("3 of its 10 files");
    job.back_up(&["--keep-last", "1"]);
    assert_eq!((numbers(&job.mirror), numbers(&job.source)), (vec![2, 4], vec![4]));
}

#[test]
fn the_points_and_their_pins_outlast_the_deletion_of_all_that_the_mirror_holds() {
    let job = Job::new(&["a"]);
    job.back_up(&["--pin"]);
    job.back_up(&[]);
    [".howdah", "a", "z"].iter().for_each(|name| job.mirror.judge.delete(&job.mirror.at(name)));
    assert_eq!(job.points("pinned"), [Some("asked for"), None].map(serde_json::Value::from));
    let restored = Spot::local();
    howdah(["restore", &job.mirror.url, "--to", &restored.url]).run().exits(0);
    restored.assert_has_bytes_of(&job.source);
    job.backup(&[]).run().exits(3);
    job.back_up(&["--overwrite-target"]);
    job.ask("pin", &["2", "--remove"]).run().exits(0);
    job.ask("prune", &["--keep-last", "1"]).run().exits(0);
    assert_eq!(job.points("number"), [1, 3, 3]);
}
