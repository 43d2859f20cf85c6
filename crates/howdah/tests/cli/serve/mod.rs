//! `howdah serve`, and the commands that ask it and steer it.

mod alerts;
mod continuous;
mod http;
mod lifetime;
mod mistakes;
mod page;
mod sharing;
mod status;
mod triggers;

use std::fs::{self, File};
use std::path::PathBuf;

use nix::sys::signal::Signal;
use serde_json::Value;
use testkit::wait_until;

use crate::command::{Ended, Howdah, howdah};
use crate::running::Running;
use crate::spot::Spot;

/// A schedule whose slot no test will see.
pub const NEVER: &str = "0 0 0 29 2 * 2096";

/// A directory with a `howdah.toml`, and so with a service's state.
#[derive(Clone)]
pub struct Site(PathBuf);

pub struct Served {
    pub site: Site,
    /// Of the status page, with no slash at its end.
    pub url: String,
    running: Running,
}

/// A job's table. `more` has its other lines.
pub fn job(name: &str, source: &Spot, target: &Spot, more: &str) -> String {
    format!("[job.{}]\nsource = \"{}\"\ntarget = \"{}\"\n{more}\n", Value::from(name), source.url, target.url)
}

/// How many of a job's runs of this task have ended so, since the service started.
pub fn total(job: &Value, task: &str, verdict: &str) -> u64 {
    let found = job["totals"].as_array().unwrap().iter().find(|it| it["task"] == task && it["verdict"] == verdict);
    found.map_or(0, |total| total["runs"].as_u64().unwrap())
}

impl Site {
    pub fn new(configuration: &str) -> Site {
        let site = Site(Spot::local().parent().url.into());
        site.write(configuration);
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn write(&self, configuration: &str) {
        fs::write(self.path("howdah.toml"), configuration).unwrap();
    }

    pub fn howdah(&self, arguments: &[&str]) -> Howdah {
        howdah(arguments).args(["--config".into(), self.path("howdah.toml")])
    }

    /// On a free port.
    pub fn serve(&self) -> Served {
        self.serve_by(self.howdah(&["serve", "--listen", "127.0.0.1:0"]))
    }

    pub fn serve_by(&self, mut command: Howdah) -> Served {
        let [out, log] = ["out", "log"].map(|name| File::create(self.path(name)).unwrap());
        command.0.arg("--json").stdout(out).stderr(log);
        let running = command.start();
        wait_until("the service has started", || self.read("out").ends_with('\n'));
        let started: Value = serde_json::from_str(&self.read("out")).unwrap();
        let url = started["url"].as_str().unwrap_or_else(|| panic!("{}", self.read("log"))).into();
        Served { site: self.clone(), url, running }
    }

    /// As `howdah status` has it.
    pub fn status(&self, job: &str) -> Value {
        let ended = self.howdah(&["status", job, "--json"]).run();
        serde_json::from_str::<Value>(&ended.stdout).unwrap_or_else(|_| panic!("{ended:#?}"))["jobs"][0].take()
    }

    pub fn points(&self, job: &str) -> Vec<Value> {
        serde_json::from_value(self.howdah(&["points", job]).report(0)).unwrap()
    }
}

impl Served {
    pub fn log(&self) -> String {
        self.site.read("log")
    }

    /// As the API has it. It must need no token.
    pub fn job(&self, name: &str) -> Value {
        let overview = self.get("/api/status");
        overview["jobs"].as_array().unwrap().iter().find(|job| job["name"] == name).cloned().unwrap_or_default()
    }

    pub fn get(&self, path: &str) -> Value {
        let reply = minreq::get(format!("{}{path}", self.url)).with_timeout(120).send();
        serde_json::from_slice(reply.unwrap_or_else(|error| panic!("{error}\n{}", self.log())).as_bytes()).unwrap()
    }

    /// Returns the job as it was then.
    #[track_caller]
    pub fn wait_for(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut job = Value::Null;
        wait_until(&format!("the job {name} is as expected"), || {
            job = self.job(name);
            !job.is_null() && holds(&job)
        });
        job
    }

    #[track_caller]
    pub fn wait_for_backups(&self, name: &str, count: u64) -> Value {
        self.wait_for(name, |job| total(job, "backup", "done") >= count)
    }

    /// Returns once the service has taken the file, or refused it.
    pub fn reload(&self, configuration: &str) {
        let answers = || self.log().matches("configuration is reloaded").count() + self.log().matches("stays:").count();
        let before = answers();
        self.site.write(configuration);
        self.running.signal(Signal::SIGHUP);
        wait_until("the service has read its file again", || answers() > before);
    }

    pub fn stop(self) -> Ended {
        self.running.signal(Signal::SIGTERM);
        let ended = self.running.wait();
        Ended { stderr: self.site.read("log"), ..ended }
    }

    pub fn kill(self) {
        self.running.kill();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the service's log:\n{}", self.read("log"));
        }
    }
}
