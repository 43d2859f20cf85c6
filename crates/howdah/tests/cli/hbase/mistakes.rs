//! What is typed wrong gets an error that says what to do, and changes nothing.

use std::fs;

use testkit::{Daemon, Mutation};

use super::*;

#[test]
fn an_export_says_what_is_wrong() {
    let case = Case::with([Mutation::put("r", "f:q", 1, "a counter, not a time")]);
    for (options, words) in [
        (&["--chunk", "30m"][..], "write min or mo"),
        (&["--chunk", "1500ms"], "whole seconds"),
        (&["--tz", "Mars/Olympus"], "no time zone"),
        (&["--from", "2021-01-02", "--to", "2021-01-02"], "--to must be after --from"),
        (&["--from", "02/01/2021"], "either way round"),
        (&["--key-file", "key"], "have the store encrypt"),
        (&["--dry-run"], "give a later --from"),
    ] {
        case.export(options).run().exits(2).says(words);
    }
    let export = |url: &str| howdah(["hbase", "export", url, &case.destination]).run();
    export(&SHARED.hbase_url("none")).exits(2).says("there is no table none");
    export("hbase:///t").exits(2).says("HBASE_CONF_DIR");
    export(&SHARED.url("/t")).exits(2).says("hbase://ZOOKEEPER_HOST:PORT/TABLE");
    export(&SHARED.hbase_url("elsewhere/t")).exits(4).says("has no /elsewhere/master");
    export(&format!("hbase://{}/t", SHARED.web_address(Daemon::ZooKeeper))).exits(4).says("cannot reach ZooKeeper");
    case.table.disable();
    case.export(&[]).run().exits(2).says("is disabled");
    assert!(!Path::new(&case.destination).exists());
}

#[test]
fn an_archive_takes_one_table_and_an_import_only_what_fits() {
    let (case, other) = (Case::with(hourly(0..1)), Case::named(&SHARED, &fresh_name()));
    other.table.create(&[("g", &[])], &[], &[]);
    case.export_until(1).report(0);
    Case { destination: case.archive(), ..case.clone() }.export_until(1).run().exits(2).says("the directory above it");
    case.import(&other.table).run().exits(2).says("no family f");
    case.ask("restore", &["--to", &other.destination]).run().exits(2).says("howdah hbase import");

    let (import, junk) = (|source: &str| case.import_from(source, &other.table).run(), scratch());
    import(&case.destination).exits(2).says(&case.archive());
    import(&format!("{}/none", junk.display())).exits(2).says("check the path");
    import(junk.to_str().unwrap()).exits(2).says("no files");
    fs::write(junk.join("part-m-00000"), "text ".repeat(200)).unwrap();
    import(junk.to_str().unwrap()).exits(1).says("neither a SequenceFile nor a tar");
    fs::write(junk.join("part-m-00002"), "").unwrap();
    import(junk.to_str().unwrap()).exits(1).says("part-m-00001 is missing");
    let tars = scratch();
    tar(&scratch(), &["-czf", tars.join("a.tar.gz").to_str().unwrap(), "."]);
    import(tars.to_str().unwrap()).exits(1).says("has no SequenceFile");
    fs::copy(case.file(7), tars.join("b.tar.gz")).unwrap();
    import(tars.to_str().unwrap()).exits(2).says("--adopt");
    let alone = case.import_from(tars.join("b.tar.gz").to_str().unwrap(), &case.table);
    alone.args(["--to", "2020-01-01"]).run().exits(1).says("no cells of that range");
    fs::create_dir(junk.join("_temporary")).unwrap();
    import(junk.to_str().unwrap()).exits(1).says("never finished");

    fs::create_dir(&other.destination).unwrap();
    fs::rename(case.archive(), other.archive()).unwrap();
    other.export_until(1).run().exits(3).says(&case.url(&case.table));
    fs::remove_dir_all(other.archive() + "/_index").unwrap();
    other.export_until(1).run().exits(3).says(&format!("is of {}", case.table.name));
}
