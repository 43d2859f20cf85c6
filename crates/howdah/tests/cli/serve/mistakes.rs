//! Files that the service does not take.

use super::Site;

const JOB: &str = "[job.a]\nsource = \"/nowhere/a\"\ntarget = \"/nowhere/b\"\n";

#[test]
fn a_mistake_is_named_with_its_next_step() {
    for (more, words) in [
        ("shedule = \"@daily\"", "line 4: unknown key \"shedule\"; did you mean \"schedule\"?"),
        ("\n[serve]\nWebHook = \"x\"", "line 6: unknown key \"WebHook\"; did you mean \"webhook\"?"),
        ("keep = { dayly = 1 }", "did you mean \"daily\"?"),
        ("[jobs.b]", "did you mean \"job\"?"),
        ("xyz = 1", "the keys here are source, target"),
        ("schedule = \"0 2 * *\"", "job \"a\": schedule: \"0 2 * *\" is no schedule"),
        ("zone = \"Berlin\"", "such as Europe/Berlin"),
        ("rpo = \"15m\"", "write min or mo"),
        ("bandwidth = \"100\"", "with its unit"),
        ("ready = \"/data/_SUCCESS\"", "has no date"),
        ("ready = \"/data/%Y/100%\"", "%% for %"),
        ("ready_timeout = \"1h\"", "no `ready` path"),
        ("after_job = \"b\"", "no job \"b\""),
        ("after_job = \"a\"", "in a circle"),
        ("continuous = true", "on a schedule"),
        ("continuous = true\nschedule = \"@hourly\"", "for a mirror on HDFS"),
        ("[job.\"x/y\"]\ntarget = \"/c\"", "rename it"),
        ("[job.b]\ntarget = \"/c\"\nschedule = \"@daily\"", "no source"),
        ("[job.b]\nsource = \"/nowhere/a/\"\ntarget = \"/nowhere/b\"", "one source to one target"),
        ("ready = \"s3a://key:hunter2@bucket/%F\"", "job \"a\""),
        ("[serve]\nconcurrency = 0", "nonzero"),
        ("[serve]\nbandwidth = { noon = \"1MiB\" }", "write it as 08:00"),
        ("[serve]\ntls_key = \"key.pem\"", "both"),
        ("[serve]\nwebhook = \"hooks.example/hunter2\"", "https://"),
        ("[serve]\nwebhook = https://hooks.example/hunter2", "line 5"),
    ] {
        let ended = Site::new(&format!("{JOB}{more}\n")).howdah(&["serve", "--dry-run"]).run();
        assert!(!ended.exits(2).says(words).stderr.contains("hunter2"), "{ended:?}");
    }
}

#[test]
fn a_dry_run_shows_the_next_runs_however_the_file_was_saved() {
    let clean = format!("{JOB}schedule = \"0 0 2 29 2 * 2096\"\n\n[serve]\nzone = \"Europe/Berlin\"\n");
    for text in
        [clean.clone(), format!("\u{feff}{}", clean.replace('\n', "\r\n").replace("Europe/Berlin", "europe/berlin"))]
    {
        let site = Site::new(&text);
        assert_eq!(site.howdah(&["serve", "--dry-run"]).report(0)["jobs"][0]["next"], "2096-02-29T01:00:00Z");
        assert!(!site.path("howdah.state").exists());
    }
}

#[test]
fn jobs_that_would_prune_each_others_points_are_found_however_they_are_spelt() {
    let site = Site::new("");
    std::fs::create_dir_all(site.path("conf")).unwrap();
    std::os::unix::fs::symlink("conf", site.path("link")).unwrap();
    let properties = [
        ("fs.defaultFS", "hdfs://dr"),
        ("dfs.ha.namenodes.dr", "a,b"),
        ("dfs.namenode.rpc-address.dr.a", "one.invalid"),
        ("dfs.namenode.rpc-address.dr.b", "two.invalid"),
        ("fs.viewfs.mounttable.all.link./backups", "hdfs://dr/m"),
    ];
    let properties = properties.map(|(key, it)| format!("<property><name>{key}</name><value>{it}</value></property>"));
    let text = format!("<configuration>{}</configuration>", properties.concat());
    std::fs::write(site.path("conf/core-site.xml"), text).unwrap();
    // The last job's mistake is found after those of the others, and before any target is asked.
    let complaint = |sides: [(&str, &str); 2], more: &str| {
        let job = |name, (source, target)| format!("[job.{name}]\nsource = '{source}'\ntarget = '{target}'\n");
        site.write(&format!("{}{}{more}\n[job.z]\ntarget = '/z'\nrpo = 'x'", job("a", sides[0]), job("b", sides[1])));
        let ended = site.howdah(&["serve", "--dry-run"]).env([("HADOOP_CONF_DIR", site.path("conf"))]).run();
        ["one mirror", "one source to one target", "job \"z\""].iter().position(|it| ended.exits(2).stderr.contains(it))
    };
    let (data, other, repository) = ("hdfs://nn.invalid/d", "hdfs://nn.invalid/e", "repository = true");
    for spelling in [
        "HDFS://dr//m/./",
        "hdfs:///m",
        "hdfs://dr:8020/m",
        "hdfs://TWO.invalid/m",
        "hdfs://one.invalid.:8020/m",
        "hdfs://dr/.reserved/raw/m",
        "viewfs://all/backups",
    ] {
        assert_eq!(complaint([(data, "hdfs://dr/m"), (other, spelling)], ""), Some(0), "{spelling}");
    }
    let by_url = format!("file://{}", site.path("conf/r").display());
    for [first, second] in [
        [(data, "conf/r"), ("HDFS://nn.invalid//d/", "./link/r/")],
        [("conf", "conf/r"), ("link/.", &by_url)],
        [(data, "s3://bucket/r"), (data, "s3a://bucket//r/")],
        [("gs://in/d", "az://box/r"), ("GS://in//d/", "abfss://box@ours.dfs.core.windows.net/r")],
        [(data, "hdfs://dr/r"), (data, "webhdfs://two.invalid:9870/r")],
    ] {
        assert_eq!(complaint([first, second], repository), Some(1), "{second:?}");
    }
    assert_eq!(complaint([(other, "r"), (data, "r")], &format!("source_name = '{other}'")), Some(1));
    for (second, more) in [
        ((data, "hdfs://dr/M"), ""),
        ((data, "hdfs://one.invalid:9000/m"), ""),
        ((other, "hdfs://dr/m"), repository),
        ((data, "hdfs://dr/m"), "source_name = 'own'"),
    ] {
        assert_eq!(complaint([(data, "hdfs://dr/m"), second], more), Some(2), "{second:?}");
    }
}
