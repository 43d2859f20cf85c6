//! Every store on either side, and Hadoop 1's TLS settings.

use std::fs;

use testkit::{Sandbox, TokenFormat};

use super::{counter, distcp};
use crate::clusters::NEAR;
use crate::command::{Ended, howdah};
use crate::conformance::Site;
use crate::spot::{SMALL, Spot};
use crate::web::{PLAIN, SECURE, over};

fn run(flags: &str, source: &Site, target: &Site) -> Ended {
    let run = target.reached_by(source.reached_by(howdah(["distcp"])));
    run.args(flags.split_whitespace()).args([source.url(), target.url()]).run()
}

/// The conformance suite runs this and the next with each store.
pub fn distcp_copies_and_then_updates_and_deletes(source: &Site, target: &Site) {
    source.write(&["same", "swapped", "d/gone", "d/kept"]);
    source.join("empty").mkdir();
    assert_eq!(counter(run("", source, target).exits(0), "COPY"), Some(4));
    target.assert_copy_of(source);

    source.join("d/gone").remove();
    source.write(&["swapped", "d/new"]);
    let ended = run("-update -delete", source, target);
    assert_eq!(["COPY", "SKIP"].map(|name| counter(ended.exits(0), name)), [Some(2), Some(2)]);
    target.assert_copy_of(source);
}

pub fn distcp_commits_at_once_and_writes_its_log(source: &Site, target: &Site) {
    source.write(&["a", "d/b"]);
    source.join("empty").mkdir();
    let log = target.fresh_beside();
    let ended = run(&format!("-atomic -v -log {}", log.url()), source, target);
    assert_eq!(counter(ended.exits(0), "BYTESCOPIED"), Some(2 * SMALL));
    target.assert_copy_of(source);
    assert_eq!(log.names(), ["_SUCCESS", "part-m-00000"]);
    assert!(log.describe()["part-m-00000"].length > 0);
    run("-atomic", source, target).exits(255).says("exists");
}

#[test]
fn a_diff_is_taken_from_webhdfs_and_from_a_gateway() {
    for url in [PLAIN.web_url("webhdfs", ""), PLAIN.gateway_url("httpfs", "")] {
        let source = over(Spot::on(&PLAIN), |path| format!("{url}{path}")).with(&["d/moved", "gone", "same"]);
        let target = Spot::on(&NEAR);
        source.judge.snapshot(&source.path, "s1");
        distcp("-update", &[&source.join(".snapshot/s1"), &target]).run().exits(0);
        target.judge.snapshot(&target.path, "s1");
        source.judge.rename(&source.at("d"), &source.at("e"));
        source.judge.delete(&source.at("gone"));
        let source = source.with(&["new"]);
        source.judge.snapshot(&source.path, "s2");
        let source = source.with(&["too late"]);
        assert_eq!(counter(distcp("-update -diff s1 s2", &[&source, &target]).run().exits(0), "COPY"), Some(1));
        target.assert_has_bytes_of(&source.join(".snapshot/s2"));
    }
}

#[test]
fn mapred_ssl_conf_names_the_trust_store_by_a_path_or_in_the_configuration_directory() {
    let (conf, elsewhere) = (Sandbox::create(), Sandbox::create());
    let read = |name| fs::read(SECURE.conf_dir().join(name)).unwrap();
    ["core-site.xml", "hdfs-site.xml"].iter().for_each(|name| _ = conf.write(name, read(*name)));
    conf.write("remote-ssl.xml", read("ssl-client.xml"));
    let path = elsewhere.write("ssl.xml", read("ssl-client.xml"));
    let source = over(Spot::on(&SECURE), |path| SECURE.web_url("swebhdfs", path)).with(&["a", "d/b"]);
    let token = SECURE.token_file("bob", TokenFormat::Writable);
    let run = |flags: &str, target: &Spot| {
        let login = [("HADOOP_CONF_DIR", conf.path()), ("HADOOP_TOKEN_FILE_LOCATION", &token)];
        distcp(flags, &[&source]).args([&target.path]).env(login).run()
    };
    assert_ne!(run("", &Spot::local()).says("not trusted").code, Some(0));
    for file in ["remote-ssl.xml", path.to_str().unwrap()] {
        let target = Spot::local();
        run(&format!("-mapredSslConf {file}"), &target).exits(0);
        target.assert_has_bytes_of(&source);
    }
}
