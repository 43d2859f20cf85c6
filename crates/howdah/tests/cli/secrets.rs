//! A secret that is typed into a URL is refused, and never shown.

use crate::command::howdah;
use crate::spot::DISK;

#[test]
fn no_command_shows_a_secret_from_a_url() {
    let here = DISK.mkdir("secrets").display().to_string();
    for url in [
        "s3n://ID:hush@bucket/x",
        "s3a://ID:hush/hush@bucket/x",
        "ftp://me:hush@localhost/x",
        "webhdfs://me:hush/hush@localhost:1/x",
        "hdfs://me:hush@localhost:1/x",
        "abfss://c@localhost/x?sv=1&sig=hush",
    ] {
        let list = DISK.write("secrets.list", url).display().to_string();
        for (line, code) in [
            ("copy HERE URL --json", 2),
            ("copy HERE HERE URL", 2),
            ("copy HERE HERE/copy --files-from LIST", 2),
            ("diff URL HERE", 2),
            ("ls URL", 2),
            ("distcp HERE URL", 255),
            ("distcp --json URL HERE", 25),
            ("distcp -f LIST HERE", 25),
            ("distcp -log URL HERE HERE/copy", 25),
            ("distcp -m URL HERE HERE/copy", 255),
            ("distcp -fs URL /a /b", 255),
        ] {
            let word = |word: &str| word.replace("URL", url).replace("LIST", &list).replace("HERE", &here);
            let ended = howdah(line.split(' ').map(word)).run();
            assert!(!format!("{ended:?}").contains("hush"), "{line}: {ended:#?}");
            ended.exits(code).says("HIDDEN");
        }
    }
}

#[test]
fn a_url_of_hadoop_1s_is_told_its_successor() {
    for url in ["s3n://bucket/x", "s3n://ID:hush@bucket/x"] {
        howdah(["distcp", "/a", url]).run().exits(255).says("write s3a://BUCKET/PATH");
    }
    howdah(["ls", "wasbs://c@localhost/x"]).run().exits(2).says("write abfss://");
}
