//! `viewfs://` URLs, over two clusters.

use std::path::PathBuf;

use testkit::{Aspect, Daemon, FileSpec, Sandbox};

use crate::clusters::{FAR, NEAR};
use crate::command::{Howdah, copy, howdah};

/// A configuration whose default file system is the table `t`, and in which `near` is a nameservice.
struct View {
    sandbox: Sandbox,
}

impl View {
    fn new(links: &[(&str, String)]) -> View {
        let xml = |properties: Vec<(String, String)>, more: &str| {
            let property = |(key, value)| format!("<property><name>{key}</name><value>{value}</value></property>");
            let properties: String = properties.into_iter().map(property).collect();
            format!(r#"<configuration xmlns:xi="http://www.w3.org/2001/XInclude">{more}{properties}</configuration>"#)
        };
        let sandbox = Sandbox::create();
        let links = links.iter().map(|(key, target)| (format!("fs.viewfs.mounttable.t.{key}"), target.clone()));
        sandbox.write("conf/table.xml", xml(links.collect(), ""));
        let site = [
            ("fs.defaultFS", "viewfs://t".into()),
            ("fs.viewfs.mount.links.as.symlinks", "false".into()),
            ("dfs.nameservices", "near".into()),
            ("dfs.ha.namenodes.near", "one".into()),
            ("dfs.namenode.rpc-address.near.one", NEAR.address(Daemon::NameNode(0)).to_string()),
            ("dfs.client.failover.proxy.provider.near", PROXY_PROVIDER.into()),
        ];
        let site = site.map(|(key, value)| (key.to_owned(), value));
        sandbox.write("conf/core-site.xml", xml(site.into(), r#"<xi:include href="table.xml"/>"#));
        View { sandbox }
    }

    fn conf(&self) -> PathBuf {
        self.sandbox.path().join("conf")
    }

    fn with(&self, command: Howdah) -> Howdah {
        command.env([("HADOOP_CONF_DIR", self.conf())])
    }

    fn hadoop_fs(&self, arguments: &[&str]) -> String {
        let site = self.conf().join("core-site.xml");
        NEAR.judge().shell(&[&["-conf", site.to_str().unwrap()], arguments].concat()).assert_success()
    }
}

const PROXY_PROVIDER: &str = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";

fn write(cluster: &testkit::Cluster, root: &str, names: &[&str]) {
    cluster.judge().write_all(names.iter().map(|name| (format!("{root}/{name}"), FileSpec::new(700))));
}

#[test]
fn a_path_inside_one_mount_is_listed_copied_and_compared() {
    write(&NEAR, "/mounted", &["tree/a", "tree/sub/b"]);
    let view = View::new(&[("link./data", "hdfs://near/mounted".into()), ("link./dr/data", FAR.url("/mounted-dr"))]);
    let (source, target) = ("viewfs://t/data/tree", "viewfs:///dr/data/tree");
    assert_eq!(view.with(copy(source, target)).report(0)["copied"], 2);
    NEAR.judge().describe("/mounted/tree").assert_same(&FAR.judge().describe("/mounted-dr/tree"), Aspect::HDFS);
    view.with(howdah(["diff", source, target])).run().exits(0);
    assert_eq!(view.with(howdah(["ls", "-R", source])).run().exits(0).stdout, view.hadoop_fs(&["-ls", "-R", source]));
    view.with(copy(source, NEAR.url("/mounted/tree/inside"))).run().exits(3).says("is inside the source");
    view.with(copy(source, "viewfs://t/elsewhere")).run().exits(2).says("no link");
}

#[test]
fn a_tree_that_spans_mounts_is_read_whole_and_refused_as_a_target() {
    write(&NEAR, "/span", &["rest/a", "rest/data/hidden", "rest/deep/beside", "rest/z", "data/b", "data/hot/hidden"]);
    write(&FAR, "/span", &["hot/c", "logs/d", "file"]);
    let view = View::new(&[
        ("linkFallback", NEAR.url("/span/rest")),
        ("link./data", "hdfs://near/span/data".into()),
        ("link./deep/er/logs", FAR.url("/span/logs")),
        ("link./deep/file", FAR.url("/span/file")),
        ("link./hot", FAR.url("/span/hot")),
    ]);
    let (source, target) = ("viewfs://t/", FAR.url("/span-copy"));
    assert_eq!(view.with(copy(source, &target)).report(0)["copied"], 8);
    FAR.judge().mkdir("/span-java");
    view.hadoop_fs(&["-cp", "viewfs://t/*", &FAR.url("/span-java")]);
    let by_java = FAR.judge().describe("/span-java");
    by_java.assert_same(&FAR.judge().describe("/span-copy"), &[Aspect::Content]);
    assert_eq!(view.with(copy(source, &target)).report(0)["unchanged"], 8);
    view.with(howdah(["diff", &target, source])).run().exits(0);
    assert_eq!(view.with(howdah(["ls", "-R", source])).report(0).as_array().unwrap().len(), by_java.names().len());

    view.with(copy(&target, source)).run().exits(2).says("spans mounts");
    view.with(copy(source, FAR.url("/span/logs/copy"))).run().exits(3).says("--exclude './deep/er/logs/copy'");
}

#[test]
fn a_mount_that_cannot_be_read_fails_the_copy_and_a_private_one_stays_private() {
    write(&NEAR, "/odd-mounts", &["top/a", "top/nested/hidden", "closed/open/secret"]);
    NEAR.judge().set_mode("/odd-mounts/closed", 0o700);
    let view = View::new(&[
        ("link./d", NEAR.url("/odd-mounts/top")),
        ("link./d/nested", NEAR.url("/odd-mounts/closed/open")),
        ("link./d/gone", NEAR.url("/odd-mounts/gone")),
        ("linkNfly../d/many", NEAR.url("/odd-mounts/top")),
    ]);
    let run = || view.with(copy("viewfs://t/d", FAR.url("/odd-copy")));
    run().run().exits(1).says("/odd-mounts/gone, which is no directory").says("with linkNfly");
    run().args(["--exclude", "/gone", "--exclude", "/many"]).run().exits(0);
    assert_eq!(Vec::from_iter(FAR.judge().list("/odd-copy").files().map(|it| it.0)), ["a", "nested/secret"]);
    assert!(!FAR.judge().as_user("stranger").can_read("/odd-copy/nested/secret"));
}
