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
