//! What can go wrong at the source or on the way. Nothing of it is ever saved, and each has its own message.

use std::fs;

use super::{FIRST, Guarded, flip_a_bit};
use crate::command::howdah;
use crate::repositories::Repo;
use crate::settings::overridden;
use crate::web::meddler::{Exchange, Meddler};

#[test]
fn each_fault_has_its_own_message_and_makes_no_point() {
    let site = &Guarded::new(Guarded::bare().property("dfs.namenode.num.extra.edits.retained", 0));
    mistyped_urls(site);
    on_the_way(site);
    damaged_at_the_source(site);
    in_safe_mode(site);
    purged(site);
    damaged_before_the_image(site);
    formatted(site);
}

fn mistyped_urls(site: &Guarded) {
    let backup = |url: &str| site.repo.backup(url, &[]).run();
    backup(&format!("namenode://{}", site.cluster.address(FIRST))).exits(2).says("its RPC port");
    backup(&format!("{}/data", site.url)).exits(2).says("no path");
    backup("namenode://nameless").exits(2).says("no such nameservice");
    site.backup().args(["--exclude", "tmp"]).run().exits(2).says("is for files");
    site.backup().as_user("alice").run().exits(1).says("superuser");
    howdah(["backup", &site.url, &site.cluster.url("/repo")]).run().exits(3).says("outside this cluster");
}

/// The faults are simulated, between howdah and the real NameNode's web port.
fn on_the_way(site: &Guarded) {
    let cluster = &site.cluster;
    (0..5).for_each(|number| cluster.judge().mkdir(&format!("/first/{number}")));
    let through = |thing: &'static str, times, spoil: fn(&Exchange, Vec<u8>) -> Vec<u8>| {
        let meddler = Meddler::before(cluster.web_address(FIRST).port(), move |exchange| match exchange.forward() {
            reply if exchange.has(thing) && exchange.strikes(times) => spoil(exchange, reply),
            reply => reply,
        });
        let (rpc, web, repo) = (cluster.address(FIRST).to_string(), meddler.address(), Repo::local());
        let keys = [
            ("dfs.nameservices", "one"),
            ("dfs.namenode.rpc-address.one", &rpc),
            ("dfs.namenode.http-address.one", &web),
        ];
        let conf = overridden(&cluster.conf_dir(), &[&keys]);
        let ended = repo.backup("namenode://one", &[]).env([("HADOOP_CONF_DIR", conf.path())]).run();
        assert_eq!(repo.ask("points", &[]).run().code, Some(if ended.code == Some(0) { 0 } else { 2 }));
        ended
    };
    let cut = |_: &Exchange, reply: Vec<u8>| {
        let head = reply.windows(4).position(|it| it == b"\r\n\r\n").unwrap();
        let length = format!("\r\nContent-Length: {}", reply.len() - head - 4);
        [&reply[..head], length.as_bytes(), &reply[head..reply.len() - 30]].concat()
    };
    let page = |_: &Exchange, _| b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n<html>Please log in</html>".to_vec();
    let gone = |exchange: &Exchange, _| exchange.with_line(exchange.line.replace("endTxId=", "endTxId=9")).forward();
    std::thread::scope(|scope| {
        scope.spawn(|| _ = through("getimage", 99, cut).exits(1).says("the download was cut off after"));
        scope.spawn(|| _ = through("getedit", 99, cut).exits(1).says("the download was cut off after"));
        scope.spawn(|| _ = through("getimage", 99, page).exits(1).says("the answer is no image"));
        scope.spawn(|| _ = through("getedit", 99, page).exits(1).says("it is no edit log"));
        scope.spawn(|| _ = through("getedit", 99, gone).exits(1).says("410").says("No edits file for txid"));
        scope.spawn(|| _ = through("getimage", 1, cut).exits(0));
    });
}

fn damaged_at_the_source(site: &Guarded) {
    let (judge, image) = (site.cluster.judge(), &site.own_files("fsimage")[0]);
    flip_a_bit(image);
    site.backup().run().exits(1).says("its MD5 is");
    flip_a_bit(image);
    site.backup().report(0);

    for name in ["/second", "/third"] {
        judge.mkdir(name);
        judge.dfsadmin(&["-rollEdits"]).assert_success();
    }
    let segment = &site.own_files("edits_0").into_iter().nth_back(1).unwrap();
    flip_a_bit(segment);
    site.backup().run().exits(1).says("does not match its CRC");
    flip_a_bit(segment);
    fs::rename(segment, segment.with_file_name("hidden")).unwrap();
    site.backup().run().exits(1).says("there is a gap in the edits");
    fs::rename(segment.with_file_name("hidden"), segment).unwrap();
    site.backup().report(0);
    assert!(matches!(site.timelines()[..], [first, second] if first == second));
}

fn in_safe_mode(site: &Guarded) {
    let judge = site.cluster.judge();
    judge.mkdir("/unreachable");
    judge.set_safe_mode(true);
    site.backup().run().exits(1).says("the point is incomplete").says("safe mode");
    site.restore_aside(&[]).run().exits(1).says("incomplete");
    judge.set_safe_mode(false);
    site.backup().report(0);
    assert_eq!(site.repo.points("state")[2..], ["incomplete", "complete"]);
}

fn purged(site: &Guarded) {
    let last = site.backup().report(0)["last_txid"].as_u64().unwrap();
    for name in ["/fourth", "/fifth"] {
        site.cluster.judge().mkdir(name);
        site.checkpoint();
    }
    site.backup().run().exits(0).says(&format!("transactions {} to", last + 1)).says("were purged");
    site.restore_aside(&["--txid", &(last + 2).to_string()]).run().exits(2).says("cannot be restored to");
    site.restore_aside(&["--txid", &last.to_string(), "--discard-later"]).report(0);
}

fn damaged_before_the_image(site: &Guarded) {
    let judge = site.cluster.judge();
    judge.mkdir("/sixth");
    judge.dfsadmin(&["-rollEdits"]).assert_success();
    flip_a_bit(&site.own_files("edits_0").pop().unwrap());
    site.backup().run().exits(1).says("-saveNamespace");
    judge.set_safe_mode(true);
    // Its image is the newest checkpoint, and has another name.
    judge.dfsadmin(&["-rollingUpgrade", "prepare"]).assert_success();
    judge.set_safe_mode(false);
    site.backup().run().exits(0).says("edits before the newest image are damaged");
}

fn formatted(site: &Guarded) {
    site.cluster.kill(FIRST);
    fs::remove_dir_all(site.cluster.data_dir(FIRST)).unwrap();
    site.cluster.restart(FIRST);
    let points = site.repo.points("name");
    site.backup().args(["--keep-last", "1"]).run().exits(3).says("it has been formatted");
    assert_eq!(site.repo.points("name"), points);
    site.backup().args(["--source-name", "second-life"]).report(0);
}
