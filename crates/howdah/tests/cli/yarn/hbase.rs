//! The commands for HBase.

use testkit::{HBase, HBaseTable, Kerberos};

use super::*;
use crate::command::howdah;

const HOUR: i64 = 3_600_000;
/// 2021-01-02 00:00 UTC.
const MIDNIGHT: i64 = 1_609_545_600_000;

fn each_command_gives_an_equal_table(cluster: &Cluster, login: &[PathBuf]) {
    let [table, imported, restored, moved] =
        ["t", "imported", "restored", "moved"].map(|name| cluster.hbase().table(name));
    table.create(&[("f", &[("VERSIONS", "5")])], &["4", "8", "c"], &[]);
    table.load(20_000, MIDNIGHT..MIDNIGHT + 8 * HOUR);
    let (url, archive, repository) =
        (|it: &HBaseTable| cluster.hbase_url(&it.name), Spot::on(cluster), Spot::on(cluster));
    let run = |words: &[&str]| {
        let ended = on_yarn(cluster, howdah(words), 2).args(login).run();
        assert!(!ended.exits(0).moved().is_empty(), "no worker did any of {words:?}:\n{}", ended.stderr);
        ended.as_report(0)
    };
    let struck = |words: &[&str], is_the_master: bool| {
        let application =
            Application::start(on_yarn(cluster, howdah(words), 2).args(login).args(["--worker-bandwidth", "1MiB"]));
        application.wait_until("it had its workers", || application.workers().len() == 2);
        std::thread::sleep(std::time::Duration::from_secs(2));
        containers(&application.id)
            .iter()
            .filter(|it| it.is_master == is_the_master)
            .for_each(|it| it.signal(Signal::SIGKILL));
        application.wait().says(" lost").as_report(0)
    };
    let cells = table.raw(0..i64::MAX);
    assert_eq!(run(&["hbase", "export", &url(&table), &archive.url, "--to", "2021-01-02 08:00"])["cells"], cells.count);
    run(&["hbase", "import", &archive.join("t").url, &url(&imported)]);
    run(&["backup", &url(&table), &repository.url]);
    run(&["restore", &repository.url, "--to", &url(&restored)]);
    if login.is_empty() {
        for (is_the_master, name) in [(false, "worker"), (true, "master")] {
            let (archive, repository) = (Spot::on(cluster), Spot::on(cluster));
            let [imported, restored] =
                ["imported", "restored"].map(|it| cluster.hbase().table(&format!("{it}_{name}")));
            struck(&["hbase", "export", &url(&table), &archive.url, "--to", "2021-01-02 08:00"], is_the_master);
            struck(&["hbase", "import", &archive.join("t").url, &url(&imported)], is_the_master);
            struck(&["backup", &url(&table), &repository.url], is_the_master);
            struck(&["restore", &repository.url, "--to", &url(&restored)], is_the_master);
            [imported, restored].iter().for_each(|copy| assert_eq!(copy.raw(0..i64::MAX), cells, "{}", copy.name));
        }
    }
    run(&["hbase", "migrate", &url(&table), &url(&moved), "--finish"]);
    [imported, restored, moved].iter().for_each(|copy| assert_eq!(copy.raw(0..i64::MAX), cells, "{}", copy.name));
}

#[test]
#[ignore = "starts a cluster of its own"]
fn tables_are_archived_imported_backed_up_restored_and_migrated() {
    each_command_gives_an_equal_table(&quick(Cluster::builder().hbase(HBase::V2_6_1, 1).yarn()).start(), &[]);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn so_they_are_with_kerberos_given_a_keytab() {
    let cluster = quick(Cluster::builder().hbase(HBase::V2_6_1, 1).kerberos(Kerberos::default()).yarn()).start();
    let by_ticket = howdah(["backup", &cluster.hbase_url("t"), &cluster.url("/repository")]);
    on_yarn(&cluster, by_ticket, 1).run().exits(2).says("needs --keytab");
    each_command_gives_an_equal_table(&cluster, &["--keytab".into(), cluster.realm().keytab("backup")]);
}
