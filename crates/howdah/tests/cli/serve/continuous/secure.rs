//! Kerberos and encryption zones.

use testkit::{Cluster, FileSpec, Kerberos};

use super::{Followed, Site, catch_up, stop, with_ballast};
use crate::backups::{ASPECTS, name_of};
use crate::command::assert_counts;
use crate::spot::Spot;

#[test]
#[ignore = "it starts a secure cluster of its own"]
fn zones_on_a_secure_cluster_are_followed_and_can_be_in_a_list() {
    let cluster = Cluster::builder().kerberos(Kerberos::default()).kms().start();
    let judge = cluster.judge();
    let variables =
        Vec::from_iter(cluster.client_env().into_iter().map(|(name, value)| (name, value.display().to_string())));
    let zone = |spot: &Spot| {
        let key = spot.path[1..].replace('/', "-");
        judge.create_key(&key, std::array::from_fn(|_| fastrand::u8(..)));
        judge.mkdir(&spot.path);
        judge.create_zone(&spot.path, &key);
    };
    let in_a_zone = || Some(Spot::on(&cluster)).inspect(|spot| zone(&spot.parent())).unwrap();
    let raw = |spot: Spot| Spot { url: cluster.url(&format!("/.reserved/raw{}", spot.path)), ..spot };
    let around_a_zone = Spot::on(&cluster);
    zone(&around_a_zone.join("d"));
    for (source, mirror) in [(in_a_zone(), in_a_zone()), (raw(around_a_zone), raw(Spot::on(&cluster)))] {
        let source = with_ballast(source.with(&["d/grows", "d/rewritten"]));
        let job = Followed::between(source.clone(), mirror, "", variables.clone());
        let served = job.serve();
        source.write("d/new.tmp", FileSpec::new(100_000));
        catch_up(&served);
        let blocks = judge.block_ids(&job.mirror.at("d/new.tmp"));
        judge.rename(&source.at("d/new.tmp"), &source.at("d/new"));
        judge.append(&source.at("d/grows"), 77);
        source.clone().with(&["d/rewritten", "d/sub/new", "beside"]);
        let following = catch_up(&served);
        assert!(following["fallback"].is_null() && following["failed"] == 0, "{following}");
        job.assert_equal();
        assert!(job.mirror.describe()["d/new"].encrypted && judge.block_ids(&job.mirror.at("d/new")) == blocks);
        stop(served);
        assert_counts(&job.back_up(&[]), [("copied", 0), ("appended", 0)]);
        assert_eq!(job.howdah("verify", &[]).report(0)["unrecorded"], 0);
    }

    let directories = [in_a_zone(), Spot::on(&cluster)].map(|spot| spot.with(&["a", "d/b"]));
    let list = |target: &Spot, more: &str| {
        let urls = directories.each_ref().map(|it| &it.url);
        Site::new(&format!("[job.a]\nsource = {urls:?}\ntarget = {:?}\n{more}", target.url))
    };
    let run = |site: &Site, words: &[&str]| site.howdah(words).env(variables.clone());
    run(&list(&Spot::on(&cluster), ""), &["backup", "a"]).run().exits(3).says("--allow-decrypt");
    run(&list(&Spot::local(), ""), &["backup", "a"]).run().exits(3).says("--key-file");
    for site in [list(&in_a_zone(), ""), list(&Spot::local(), "key_file = 'key'")] {
        std::fs::write(site.path("key"), "a passphrase that is long enough").unwrap();
        run(&site, &["backup", "a"]).report(0);
        directories.iter().for_each(|it| judge.append(&it.at("a"), 10));
        let point = name_of(&run(&site, &["backup", "a"]).report(0));
        // Or the restore would read those.
        directories.iter().for_each(|it| judge.delete_snapshot(&it.path, &point));
        let restored = in_a_zone();
        run(&site, &["restore", "a", "--to", &restored.url]).report(0);
        for directory in &directories {
            directory.describe().assert_same(&restored.join(&directory.path[1..]).describe(), ASPECTS);
        }
    }
}
