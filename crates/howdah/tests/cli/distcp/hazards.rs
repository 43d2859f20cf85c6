//! Where DistCp loses data or hides a failure.

use testkit::FileSpec;

use super::{ON_PURPOSE, counter, distcp, local_file};
use crate::clusters::{FAR, NEAR};
use crate::command::howdah;
use crate::spot::{SMALL, Spot, pair};

#[test]
fn an_empty_source_or_one_file_empties_the_target_only_on_purpose() {
    let (empty, file) = (Spot::on(&NEAR), Spot::on(&NEAR).with(&["a"]).join("a"));
    empty.judge.mkdir(&empty.path);
    for (source, doomed, left) in [(&empty, "deleted 2 of", vec![]), (&file, "deleted 1 of", vec!["a"])] {
        let target = Spot::on(&FAR).with(&["a", "d/b"]);
        distcp("-update -delete", &[source, &target]).run().exits(25).says(doomed).says(ON_PURPOSE);
        assert_eq!(target.files(), ["a", "d/b"]);
        distcp(&format!("{ON_PURPOSE} -update -delete"), &[source, &target]).run().exits(0);
        assert_eq!(target.files(), left);
    }
}

#[test]
fn a_source_inside_the_target_is_never_deleted() {
    let target = Spot::on(&NEAR).with(&["x/a", "y/b"]);
    let (x, y) = (target.join("x"), target.join("y"));
    for paths in [&[&x, &target][..], &[&x, &y, &target]] {
        distcp("-update -delete", paths).run().exits(25).says("would destroy the source");
    }
    distcp("-update", &[&x, &y, &target]).run().exits(0);
    assert_eq!(target.files(), ["a", "b", "x/a", "y/b"]);
}

#[test]
fn a_directory_that_cannot_be_listed_fails_the_run_unless_all_of_it_is_filtered_out() {
    let (source, target) = (Spot::on(&NEAR).with(&["a", "closed/b"]), Spot::on(&FAR).with(&["closed/b", "extra"]));
    source.judge.set_mode(&source.at("closed"), 0o700);
    target.give_to("ann", "staff");
    distcp("-i -update -delete", &[&source, &target]).as_user("ann").run().exits(25).says("nothing was deleted");
    assert_eq!(target.files(), ["a", "closed/b", "extra"]);
    let flags = format!("-update -delete -filters {}", local_file(".*/closed(/.*)?"));
    distcp(&flags, &[&source, &target]).as_user("ann").run().exits(0);
    assert_eq!(target.files(), ["a", "closed/b"]);
}

#[test]
fn filters_as_people_save_them_leave_out_the_same_and_their_copies_stay() {
    let source = Spot::on(&NEAR).with(&["a", "b.tmp", "work/c"]);
    let clean = format!("{}/work.*\n.*\\.tmp\n", source.url);
    let saved = format!("\u{feff}{}", clean.replace('\n', " \r\n\r\n"));
    let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for filters in [local_file(&clean), local_file(&saved), local_file(utf16)] {
        let target = Spot::on(&FAR).with(&["work/old", "gone/x", "gone/y.tmp"]);
        distcp(&format!("-update -delete -filters {filters}"), &[&source, &target]).run().exits(0);
        assert_eq!(target.files(), ["a", "gone/y.tmp", "work/old"]);
    }
    let (target, by_property) =
        (Spot::on(&FAR), "-Ddistcp.filters.class=org.apache.hadoop.tools.RegexpInConfigurationFilter");
    distcp(&format!("{by_property} -Ddistcp.exclude-file-regex=.*(tmp|work).*"), &[&source, &target]).run().exits(0);
    assert_eq!(target.files(), ["a"]);
}

#[test]
fn settings_that_cannot_be_honoured_are_refused_before_anything_is_copied() {
    let (source, target) = pair(&["a"]);
    for (flags, code, words) in [
        ("-filters /no/such/file".into(), 25, "would have copied everything"),
        (format!("-filters {}", local_file("ok\na)(b")), 25, "line 2"),
        ("-Ddistcp.filters.class=com.example.Mine".into(), 25, "Java code"),
        ("-conf /no/such/file".into(), 255, "without its settings"),
        ("-mapredSslConf no-such.xml".into(), 255, "leave -mapredSslConf out"),
    ] {
        distcp(&flags, &[&source, &target]).run().exits(code).says(words);
    }
    howdah(["distcp", &source.url, &target.url, "-update"]).run().exits(255).says("comes after a path");
    assert!(!target.exists());
}

#[test]
fn an_atomic_copy_that_lacks_a_file_leaves_nothing() {
    let (source, target) = pair(&["a", "secret"]);
    source.judge.set_mode(&source.at("secret"), 0o600);
    target.parent().give_to("ann", "staff");
    for flags in ["-atomic", "-atomic -i"] {
        distcp(flags, &[&source, &target]).as_user("ann").run().exits(25);
        assert_eq!(target.parent().list().len(), 1, "{flags}");
    }
}

#[test]
fn an_open_file_is_copied_as_far_as_it_can_be_read() {
    let (source, target) = pair(&["a"]);
    let writer = source.judge.hold_open(&source.at("log"), FileSpec::new(5000));
    for flags in ["-update", "-update -skipcrccheck", "-update -append"] {
        writer.add(100);
        assert_eq!(counter(distcp(flags, &[&source, &target]).run().exits(0), "Files Failed"), None);
        assert_eq!(target.judge.read(&target.at("log")), source.judge.read(&source.at("log")), "{flags}");
    }
}

#[test]
fn a_skipped_file_gets_its_sources_time_only_if_it_has_its_bytes() {
    let (source, above) = (Spot::on(&NEAR), Spot::on(&FAR));
    let target = above.join("tree");
    for (spot, other) in [(&source, 1), (&target, 2)] {
        spot.write("same", FileSpec::new(SMALL).seed(0));
        spot.write("other", FileSpec::new(SMALL).seed(other));
    }
    ["same", "other"].iter().for_each(|name| source.judge.set_times(&source.at(name), 1000, -1));
    assert_eq!(counter(distcp("-pt", &[&source, &above]).run().exits(0), "Files Skipped"), Some(2));
    assert_eq!(["same", "other"].map(|name| target.list()[name].modified == 1000), [true, false]);
}

#[test]
fn a_snapshot_that_lands_under_its_own_name_says_so() {
    let (source, target) = (Spot::on(&NEAR).with(&["a"]), Spot::on(&FAR).with(&["b"]));
    source.judge.snapshot(&source.path, "s1");
    distcp("", &[&source.join(".snapshot/s1"), &target]).run().exits(0).says("under the snapshot's name");
    assert_eq!(target.files(), ["b", "s1/a"]);
}

#[test]
fn hadoop_can_read_a_local_file_that_it_wrote_and_howdah_replaced() {
    let (source, target) = (Spot::on(&NEAR).with(&["a"]), Spot::local());
    source.judge.shell(&["-get", "-crc", &source.path, &target.path]).assert_success();
    assert!(target.on_disk().join(".a.crc").exists());
    let back = Spot::on(&FAR);
    howdah(["distcp", &target.path, &back.url]).run().exits(0);
    assert_eq!(back.files(), ["a"]);
    source.judge.write_bytes(&source.at("a"), "new");
    howdah(["distcp", "-update", &source.url, &target.path]).run().exits(0);
    assert_eq!(source.judge.shell(&["-cat", &target.at("a")]).assert_success(), "new");
}

#[test]
fn a_filter_for_a_directory_alone_does_not_hide_its_clash() {
    let (top, target) = (Spot::on(&NEAR).with(&["a/work/x", "b/work/y"]), Spot::on(&FAR).with(&["work/y"]));
    for (filter, code) in [(".*/work", 254), (".*/work(/.*)?", 0)] {
        let flags = format!("-update -delete -filters {}", local_file(filter));
        distcp(&flags, &[&top.join("a"), &top.join("b"), &target]).run().exits(code);
        assert_eq!(target.files(), ["work/y"]);
    }
}

#[test]
fn local_checksum_files_go_with_their_old_versions_unless_the_source_has_them() {
    let (source, target) = (Spot::on(&NEAR).with(&["-a", ".-a.crc", "b", ".b.crc", "c"]), Spot::local());
    std::fs::create_dir(target.on_disk()).unwrap();
    std::fs::write(target.join(".c.crc").on_disk(), "stale").unwrap();
    distcp("-overwrite", &[&source, &target]).run().exits(0);
    assert_eq!([".-a.crc", ".b.crc", ".c.crc"].map(|name| target.join(name).on_disk().exists()), [true, true, false]);

    ["-a", "b", "c"].iter().for_each(|name| std::fs::remove_file(target.join(name).on_disk()).unwrap());
    distcp("-update -delete", &[&target, &source]).run().exits(25).says("is empty");
}

#[test]
fn a_log_replaces_none_of_the_targets_files() {
    let (source, target) = pair(&["part-m-00000"]);
    for log in [&target, &source.join("part-m-00000")] {
        distcp(&format!("-update -log {}", log.url), &[&source, &target]).run().exits(25).says("for -log");
        assert!(!target.exists());
    }
}
