//! A `howdah.toml` with one job, in a directory where its commands leave their traces.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use testkit::wait_until;

use crate::command::{Howdah, howdah};
use crate::running::Running;
use crate::spot::Spot;

/// A `before` that notes its process group, and waits for [`JobFile::let_go`].
pub const WAITS: &str = "echo before >> log; cut -d' ' -f5 /proc/$$/stat > group; mv group waiting; \
                         until [ -e go ]; do sleep 0.05; done";
pub const NOTES_AFTER: &str = "echo after >> log";

pub struct JobFile {
    directory: PathBuf,
    pub target: Spot,
}

impl JobFile {
    pub fn new(target: Spot) -> JobFile {
        let directory = Spot::local().on_disk().to_owned();
        fs::create_dir_all(directory.join("tmp")).unwrap();
        JobFile { directory, target }
    }

    /// Strings and lists are written alike in JSON and TOML.
    pub fn set(&self, keys: Value) {
        let keys = keys.as_object().unwrap().iter().map(|(key, value)| format!("{key} = {value}\n"));
        let own = format!("[job.lake]\ntarget = {}\ncompare_every = \"never\"\n", json!(self.target.url));
        fs::write(self.file("howdah.toml"), own + &String::from_iter(keys)).unwrap();
    }

    pub fn ask(&self, verb: &str, options: &[&str]) -> Howdah {
        self.command(&[verb, "lake"]).args(options)
    }

    pub fn command(&self, words: &[&str]) -> Howdah {
        howdah(words).args(["--config"]).args([self.file("howdah.toml")]).env([("TMPDIR", self.file("tmp"))])
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    /// What the commands have noted since it was last asked.
    pub fn log(&self) -> String {
        let text = fs::read_to_string(self.file("log")).unwrap_or_default();
        fs::write(self.file("log"), "").unwrap();
        Vec::from_iter(text.lines()).join(" ")
    }

    pub fn temporary_files(&self) -> usize {
        fs::read_dir(self.file("tmp")).unwrap().count()
    }

    /// A backup whose `before` is [`WAITS`], and does.
    pub fn waiting_backup(&self) -> Running {
        let _ = [self.file("waiting"), self.file("go")].map(fs::remove_file);
        let running = self.ask("backup", &[]).start();
        wait_until("`before` runs", || self.file("waiting").exists() || running.has_ended());
        running
    }

    pub fn let_go(&self) {
        fs::write(self.file("go"), "").unwrap();
    }

    /// Of the last `before` that was [`WAITS`].
    #[track_caller]
    pub fn assert_the_group_ends(&self) {
        let group = fs::read_to_string(self.file("waiting")).unwrap();
        let is_in_it = |stat: String| {
            let fields = Vec::from_iter(stat.rsplit(')').next().unwrap().split_whitespace());
            fields.get(2) == Some(&group.trim()) && fields[0] != "Z"
        };
        let stats =
            || fs::read_dir("/proc").unwrap().flatten().flat_map(|it| fs::read_to_string(it.path().join("stat")));
        wait_until("its processes have ended", || !stats().any(is_in_it));
    }
}
