//! Clusters are found through Hadoop's own configuration.

use crate::clusters::{FAR, NEAR};
use crate::command::{copy, howdah};
use crate::spot::{DISK, Spot, pair};

fn site(body: &str) -> String {
    format!("<?xml version='1.0'?>\n<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>{body}</configuration>")
}

fn property(name: &str, value: &str) -> String {
    format!("<property><name>{name}</name><value>{value}</value></property>")
}

#[test]
fn a_configuration_is_read_as_hadoop_reads_it() {
    let fixed = "<property><name>dfs.replication</name><value>2</value><final>true</final></property>";
    DISK.write("layered/parts/far.xml", site(&(property("far", &FAR.url("")) + fixed)));
    let core = property("fs.default.name", "\n  ${far}\n") + "<xi:include href='parts/far.xml'/>";
    DISK.write("layered/core-site.xml", site(&core));
    let hdfs = property("dfs.block.size", " ${env.BLOCK_KIB}k ") + &property("dfs.replication", "1");
    DISK.write("layered/hdfs-site.xml", site(&hdfs));

    let (source, target) = (Spot::local().with(&["file"]), Spot::on(&FAR));
    let run = copy(&source, format!("hdfs://{}", target.path)).env([("BLOCK_KIB", "64")]);
    run.env([("HADOOP_CONF_DIR", DISK.path().join("layered"))]).run().exits(0);
    let file = &target.list()["file"];
    assert_eq!((file.block_size, file.replication), (64 << 10, 2));
}

#[test]
fn each_side_can_have_a_configuration_of_its_own() {
    let (source, target) = pair(&["file"]);
    let run = copy(format!("hdfs://{}", source.path), format!("hdfs://{}", target.path));
    run.args(["--source-conf"]).args([NEAR.conf_dir()]).args(["--target-conf"]).args([FAR.conf_dir()]).run().exits(0);
    target.assert_copy_of(&source);
}

#[test]
fn a_configuration_that_is_missing_or_broken_exits_2_and_is_named() {
    howdah(["ls", "hdfs:///"]).run().exits(2).says("HADOOP_CONF_DIR");
    howdah(["ls", &NEAR.url("/"), "--conf", "no-such-directory"]).run().exits(2).says("no-such-directory");
    DISK.write("broken/hdfs-site.xml", site("<property>"));
    howdah(["ls", &NEAR.url("/"), "--conf"]).args([DISK.path().join("broken")]).run().exits(2).says("hdfs-site.xml");
}
