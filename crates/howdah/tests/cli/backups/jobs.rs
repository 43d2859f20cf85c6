//! Jobs in `howdah.toml`.

use super::{Job, snapshots};
use crate::clusters::FAR;
use crate::command::howdah;
use crate::spot::{DISK, Spot};

fn with_file(text: &str) -> String {
    let file = Spot::local();
    std::fs::write(file.on_disk(), text).unwrap();
    file.url
}

#[test]
fn a_job_serves_every_verb_with_its_clusters_own_settings() {
    let job = Job::new(&["a", "working/b"]);
    let property = |name, value: &str| format!("<property><name>{name}</name><value>{value}</value></property>");
    let address = FAR.url("").replace("hdfs://", "");
    let site = [property("dfs.nameservices", "dr"), property("dfs.namenode.rpc-address.dr", &address)].concat();
    DISK.write("dr-conf/hdfs-site.xml", format!("<configuration>{site}</configuration>"));
    let clean = format!(
        "[cluster.dr]\nconf = \"../dr-conf\"\n\n[job.iot]\nsource = \"{}\"\ntarget = \"hdfs://dr{}\"\nschedule = \"0 2 * * *\"\n\
         exclude = [\"working\"]\nkeep = {{ last = 2, within = \"1s\" }}\nsource_keep = {{ last = 1 }}\nrpo = \"26h\"\n",
        job.source.url, job.mirror.path
    );
    for file in [with_file(&clean), with_file(&format!("\u{feff}{}", clean.replace('\n', "\r\n")))] {
        for verb in ["backup", "points", "verify", "drill", "prune"] {
            howdah([verb, "iot", "--config", &file]).run().exits(0);
        }
        let restored = Spot::local();
        howdah(["restore", "iot", "--config", &file, "--to", &restored.url]).run().exits(0);
        assert!(restored.join("a").exists() && !restored.join("working").exists());
    }
    assert_eq!((snapshots(&job.source).len(), snapshots(&job.mirror).len()), (1, 2));
    job.mirror.judge.rename(&job.mirror.at("a"), &job.mirror.at("b"));
    howdah(["backup", "iot", "--reverse", "--config", &with_file(&clean)]).run().exits(0);
    assert!(job.source.join("b").exists() && job.source.join("working/b").exists());
}

#[test]
fn a_mistake_in_a_job_is_named() {
    let job = "[job.a]\nsource = \"hdfs://nn/a\"\ntarget = \"hdfs://nn/b\"\n";
    for (text, name, words) in [
        (job.to_owned(), "b", "only [a]"),
        (format!("{job}exlude = []\n"), "a", "line 4"),
        (format!("{job}keep = {{ daily = 0 }}\n"), "a", "nonzero"),
        (format!("{job}keep = {{ within = \"6m\" }}\n"), "a", "minutes or months"),
    ] {
        howdah(["backup", name, "--config", &with_file(&text)]).run().exits(2).says(words);
    }
    howdah(["backup", "a"]).run().exits(2).says("no howdah.toml");
    howdah(["points", &Spot::on(&FAR).url]).run().exits(2).says("no restore points");
}
