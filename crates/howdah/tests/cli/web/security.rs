//! TLS, SPNEGO, delegation tokens and encryption zones, over HTTP.

use std::fs;

use testkit::setup::authority;
use testkit::{Daemon, FileSpec, Sandbox, TokenFormat};

use super::meddler::{Meddler, flipping_a_write, flipping_reads};
use super::{SECURE, over};
use crate::command::{Howdah, copy, howdah};
use crate::spot::Spot;

fn at_namenode(scheme: &str) -> Spot {
    over(Spot::on(&SECURE), |path| SECURE.web_url(scheme, path))
}

fn logged_in(run: Howdah) -> Howdah {
    run.env(SECURE.client_env())
}

#[test]
fn a_gateway_with_tls_takes_spnego() {
    let spot = || over(Spot::on(&SECURE), |path| SECURE.gateway_url("swebhdfs", path));
    let (source, target) = (spot().with(&["a", "d/b"]), spot().with(&["a"]));
    logged_in(copy(&source, &target)).run().exits(0);
    target.assert_copy_of(&source);
}

#[test]
fn each_kind_of_trust_store_is_read_and_the_main_configuration_wins() {
    let sandbox = Sandbox::create();
    let ls = |store: &str, password: &str| {
        let property =
            |key, value| format!("<property><name>ssl.client.truststore.{key}</name><value>{value}</value></property>");
        let own = property("location", authority().join(store).to_str().unwrap()) + &property("password", password);
        for name in ["core-site.xml", "hdfs-site.xml", "ssl-client.xml"] {
            let text = fs::read_to_string(SECURE.conf_dir().join(name)).unwrap();
            let more = if name == "core-site.xml" { own.as_str() } else { "" };
            sandbox.write(name, text.replace("</configuration>", &format!("{more}</configuration>")));
        }
        logged_in(howdah(["ls", &SECURE.web_url("swebhdfs", "/")])).env([("HADOOP_CONF_DIR", sandbox.path())]).run()
    };
    ls("trust.jks", "any").exits(0);
    ls("trust.pem", "any").exits(0);
    ls("absent", "any").exits(4).says("cannot be read");
    assert!(!ls("trust.p12", "misspelt").exits(4).says("truststore.password").stderr.contains("misspelt"));
    howdah(["ls", &SECURE.web_url("swebhdfs", "/")]).run().exits(4).says("not trusted");
    howdah(["ls", &SECURE.web_url("webhdfs", "/")]).run().exits(4).says("Kerberos");
}

#[test]
fn a_delegation_token_is_enough() {
    let (source, target) = (at_namenode("swebhdfs").with(&["file"]), at_namenode("swebhdfs"));
    target.parent().give_to("bob", "staff");
    let file = SECURE.token_file("bob", TokenFormat::Writable);
    let run =
        copy(&source, &target).env([("HADOOP_CONF_DIR", SECURE.conf_dir()), ("HADOOP_TOKEN_FILE_LOCATION", file)]);
    run.run().exits(0);
    assert_eq!(target.list()["file"].owner, "bob");
}

#[test]
fn a_run_takes_one_token_and_shows_it_in_no_log() {
    let (source, target) = (at_namenode("webhdfs").with(&["a", "b", "c"]), Spot::local());
    let datanode = SECURE.web_address(Daemon::DataNode(0)).port();
    // A DataNode that quotes the request.
    let meddler = Meddler::new(move |exchange| match exchange.port == datanode && exchange.has("/c?") {
        true => {
            assert!(exchange.has("delegation="));
            let thrown = format!(r#"{{"javaClassName":"AccessControlException","message":"{}"}}"#, exchange.line);
            format!("HTTP/1.1 403 No\r\nConnection: close\r\n\r\n{{\"RemoteException\":{thrown}}}").into()
        }
        false => exchange.forward(),
    });
    let ended = meddler.on("source", logged_in(copy(&source, &target)).args(["-vv"])).run();
    ended.exits(1).says("delegation=HIDDEN");
    let mut words = ended.stderr.split(|it: char| !it.is_ascii_alphanumeric() && !"-_".contains(it));
    assert_eq!(words.find(|word| word.len() > 80), None);
    assert_eq!((meddler.requests("GETDELEGATIONTOKEN").len(), target.files().len()), (1, 2));
}

#[test]
fn in_a_zone_bytes_are_checked_by_fetching_them_again() {
    let (source, target) = (at_namenode("webhdfs"), at_namenode("webhdfs"));
    source.judge.create_key("web", [3; 16]);
    for zone in [&source, &target] {
        zone.judge.create_zone(&zone.path, "web");
    }
    source.write("d/file", FileSpec::new(10_000).block_size(4096));
    logged_in(copy(&source, Spot::local())).run().says("--allow-decrypt");
    let (reads, writes) = (flipping_reads(1), flipping_a_write());
    reads.on("source", writes.on("target", logged_in(copy(&source, &target)))).run().exits(0);
    assert_eq!((reads.strikes(), writes.strikes()), (1, 1));
    target.assert_has_bytes_of(&source);
}
