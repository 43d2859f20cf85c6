//! `verify` and `drill`.

use std::fs;

use serde_json::{Value, json};
use testkit::FileSpec;

use super::{Job, name_of};
use crate::clusters::NEAR;
use crate::command::assert_counts;
use crate::spot::{SMALL, Spot};

/// Its mirror has one replica of each block.
fn job(files: &[&str]) -> Job {
    Job { mirror: Spot::on(&NEAR), ..Job::new(files) }
}

fn harms(report: &Value) -> Vec<(&str, &str)> {
    let harms = report["damage"].as_array().unwrap().iter().flat_map(|damage| damage["harms"].as_array().unwrap());
    harms.map(|harm| (&harm["point"].as_str().unwrap()[7..13], harm["path"].as_str().unwrap())).collect()
}

#[test]
fn damage_is_traced_to_each_point_that_has_it_and_mended_by_the_next_backup() {
    let job = job(&[]);
    job.source.write("d/log", FileSpec::new(2048).block_size(2048));
    job.back_up(&[]);
    job.source.judge.append(&job.source.at("d/log"), 1000);
    job.back_up(&[]);
    job.source.judge.rename(&job.source.at("d"), &job.source.at("e"));
    job.back_up(&[]);
    assert_counts(&job.ask("verify", &["--all"]).report(0), [("files", 12)]);
    assert_counts(&job.ask("verify", &["--sample", "3"]).report(0), [("files", 3)]);
    NEAR.replicas(&job.mirror.at("e/log"))[1].flip_bit(5);
    job.ask("verify", &["--point", "1"]).run().exits(0);
    assert_eq!(harms(&job.ask("verify", &[]).report(1)), [("000002", "d/log"), ("000003", "e/log")]);
    assert_eq!(job.ask("drill", &[]).report(1)["failures"][0]["path"], json!("e/log"));
    assert_counts(&job.back_up(&[]), [("copied", 1)]);
    job.ask("verify", &[]).run().exits(0);
}

#[test]
fn bytes_that_agree_with_the_datanodes_own_checksums_are_still_checked() {
    let job = job(&[]);
    // They end alike, because a DataNode remembers the checksum of a block's last chunk.
    for name in ["a", "b"] {
        job.source.judge.write_bytes(&job.source.at(name), name.repeat(512) + "end");
    }
    job.back_up(&[]);
    let [a, b] = ["a", "b"].map(|name| NEAR.replicas(&job.mirror.at(name)).remove(0).file);
    let checksums = |block: &std::path::Path| {
        let is_its = |name: &str| name.starts_with(&format!("{}_", block.file_name().unwrap().display()));
        fs::read_dir(block.parent().unwrap())
            .unwrap()
            .map(|it| it.unwrap())
            .find(|it| is_its(&it.file_name().to_string_lossy()))
            .unwrap()
            .path()
    };
    for (from, to) in [(checksums(&b), checksums(&a)), (b, a)] {
        fs::write(to, fs::read(from).unwrap()).unwrap();
    }
    assert_eq!(job.mirror.judge.read(&job.mirror.at("a")), job.mirror.judge.read(&job.mirror.at("b")));
    assert_eq!(harms(&job.ask("verify", &[]).report(1)), [("000001", "a")]);
    job.ask("drill", &[]).run().exits(1).says("not those that were backed up");
}

#[test]
fn a_file_of_several_parts_has_the_checksum_of_all() {
    let job = job(&[]);
    job.source.write("large", FileSpec::new((33 << 20) + 1).block_size(16 << 20));
    job.backup(&[]).report(0);
    job.ask("verify", &["--path", "large"]).keeps_to_a_rate_for(33 << 20);
}

#[test]
fn a_drill_restores_a_point_or_a_sample_and_cleans_up() {
    let job = job(&["a", "d/b"]);
    let point = name_of(&job.back_up(&[]));
    for scratch in [Spot::local(), Spot::on(&NEAR)] {
        let whole = job.ask("drill", &["--to", &scratch.url]).report(0);
        assert_counts(&whole, [("files", 12), ("bytes", 12 * SMALL)]);
        assert_eq!(whole["point"]["name"], json!(point));
        let sample = job.ask("drill", &["--to", &scratch.url, "--sample", "3"]).report(0);
        assert_counts(&sample, [("files", 3)]);
        let share = sample["full_restore_seconds"].as_f64().unwrap() / sample["seconds"].as_f64().unwrap();
        assert!((share - 4.0).abs() < 0.01 && !scratch.exists(), "{sample}");
    }
}
