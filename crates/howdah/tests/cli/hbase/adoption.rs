//! A destination that has an older job's chunks.

use std::fs;

use testkit::{Bucket, Exporter, Mutation};

use super::*;
use crate::clouds::MINIO;
use crate::command::assert_counts;

#[test]
fn an_old_jobs_chunks_are_refused_until_they_are_adopted_and_then_count_like_howdahs() {
    let case = Case::with(hourly(0..4).map(|cell| cell.with_noise(100)));
    let (day, work) = (PathBuf::from(case.archive()).join("2021–01–02"), scratch());
    fs::create_dir_all(&day).unwrap();
    fs::write(day.join("README"), "not a chunk").unwrap();
    // In Tokyo. The job missed its second hour.
    let old = [(0, 16), (2, 18)].map(|(at, local)| {
        let name = format!("2021–01–02–{local}–00–00TO2021–01–02–{}–00–00", local + 1);
        let (url, file) = (format!("file://{}/{name}", work.display()), day.join(format!("{name}.tar.gz")));
        case.table.export(Exporter::Coprocessor, &url, hour(at)..hour(at + 1), None);
        tar(&work, &["-czf", file.to_str().unwrap(), &name]);
        (fs::read(&file).unwrap(), file)
    });

    case.export_until(4).run().exits(3).says("--adopt --zone ZONE");
    case.export_until(4).args(["--adopt"]).run().exits(2).says("add --zone");
    case.export_until(4).args(["--adopt", "--tz", "UTC"]).run().exits(3).says("give the right --zone");
    let adopt = || case.export_until(4).args(["--adopt", "--tz", "Asia/Tokyo"]);
    assert_counts(&adopt().args(["--dry-run"]).report(0), [("adopted", 2)]);
    assert_eq!(fs::read_dir(case.archive()).unwrap().count(), 1);

    case.table.write([Mutation::put("late", "f:q", hour(2), "v")]);
    let report = adopt().report(0);
    assert_counts(&report, [("adopted", 2), ("cells", 2), ("rechecked", 2)]);
    assert_eq!(each(&report["late"], "path"), [&format!("2021-01-02/{}.late-1.tar.gz", chunk(18))]);
    assert_eq!(case.states(), ["complete"; 4]);
    assert_counts(&case.ask("verify", &[]).report(0), [("cells", 5)]);
    assert_eq!(case.imported().raw(ALWAYS), case.table.raw(ALWAYS));

    // The old job is still running, and has a name that howdah is about to use.
    fs::write(case.file(20), "the old job's").unwrap();
    case.export_until(5).run().exits(3).says(&chunk(20));
    case.export_until(6).args(["--adopt"]).run().exits(1).says("damaged");
    assert_eq!(case.states()[4..], ["gap", "complete"]);
    assert_eq!(fs::read_to_string(case.file(20)).unwrap(), "the old job's");
    assert!(old.iter().all(|(bytes, file)| fs::read(file).unwrap() == *bytes));

    case.ask("prune", &["--keep-within", "3h"]).report(0);
    assert_eq!(old.map(|(_, file)| file.exists()), [false, true]);
}

#[test]
fn what_another_job_writes_during_a_pass_is_not_replaced() {
    let local = Case::with(hourly(0..1).map(|cell| cell.with_noise(20_000)));
    let slowly = |case: &Case| case.export_until(1).args(["--bandwidth", "10KiB"]).start();
    let running = slowly(&local).pause_when(|| Path::new(&local.archive()).join("_index").exists());
    fs::create_dir(Path::new(&local.file(7)).parent().unwrap()).unwrap();
    fs::write(local.file(7), "theirs").unwrap();
    running.resume().exits(3).says("someone else has just written");
    assert_eq!(fs::read(local.file(7)).unwrap(), b"theirs");

    let in_s3 = Case { destination: format!("{}/hbase-{}", MINIO.url(), fresh_name()), env: MINIO.env(), ..local };
    let key_of = |url: String| url[MINIO.url().len() + 1..].to_owned();
    let running = slowly(&in_s3).pause_when(|| !MINIO.keys(&key_of(in_s3.archive() + "/_index")).is_empty());
    MINIO.put(&key_of(in_s3.file(7)), b"theirs");
    running.resume().exits(3).says("someone else has just written");
    assert_eq!(MINIO.get(&key_of(in_s3.file(7))), b"theirs");
}
