//! A page of the manual, and a reader who types what it shows.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use testkit::{Sandbox, wait_until};

use crate::command::{Howdah, howdah, howdah_at};
use crate::running::Running;

pub struct Block {
    pub heading: String,
    pub language: String,
    pub text: String,
}

pub struct Reader {
    /// The working directory, where `howdah.toml` is.
    pub home: Sandbox,
    unread: VecDeque<Block>,
    /// What the page names, and what stands for that here.
    names: Vec<(String, String)>,
    variables: Vec<(String, String)>,
    service: Option<Running>,
}

const START_THE_SERVICE: &str = "systemctl enable --now howdah\n";

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Those that are typed or saved. `page` is from the top of the checkout.
pub fn blocks(page: &str) -> Vec<Block> {
    let (whole, mut blocks, mut heading) = (fs::read_to_string(checkout().join(page)).unwrap(), Vec::new(), "");
    let mut lines = whole.lines();
    while let Some(line) = lines.next() {
        if let Some(language) = line.strip_prefix("```") {
            let text = lines.by_ref().take_while(|line| *line != "```").flat_map(|line| [line, "\n"]).collect();
            blocks.push(Block { heading: heading.into(), language: language.into(), text });
        } else if line.starts_with('#') {
            heading = line.trim_start_matches(['#', ' ']);
        }
    }
    blocks.retain(|block| ["sh", "toml"].contains(&block.language.as_str()));
    blocks
}

impl Reader {
    pub fn of(page: &str) -> Reader {
        let (home, unread) = (Sandbox::create(), blocks(page).into());
        let mut reader = Reader { home, unread, names: Vec::new(), variables: Vec::new(), service: None };
        reader.install("howdah", &format!("exec {:?} \"$@\"", howdah([""; 0]).0.get_program()));
        reader.set("PATH", format!("{}:{}", reader.home.path().join("bin").display(), std::env::var("PATH").unwrap()));
        for directory in ["/var/lib/howdah", "/var/spool", "/var/tmp", "/backups"] {
            let own = reader.home.mkdir(&directory[1..]).display().to_string();
            ["\"", " "]
                .iter()
                .for_each(|before| reader.read_as(&format!("{before}{directory}/"), format!("{before}{own}/")));
        }
        reader
    }

    pub fn read_as(&mut self, name: &str, own: impl ToString) {
        self.names.push((name.into(), own.to_string()));
    }

    pub fn set(&mut self, variable: &str, value: impl AsRef<std::ffi::OsStr>) {
        self.variables.push((variable.into(), value.as_ref().display().to_string()));
    }

    /// Puts a script on the `PATH`.
    pub fn install(&self, name: &str, script: &str) {
        let file = self.home.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Saves or types all that stands under this heading, which must be the next. Returns what the commands printed.
    #[track_caller]
    pub fn follow(&mut self, heading: &str) -> String {
        let mut printed = self.follow_one(heading);
        while self.unread.front().is_some_and(|block| block.heading == heading) {
            printed += &self.follow_one(heading);
        }
        printed
    }

    #[track_caller]
    pub fn follow_one(&mut self, heading: &str) -> String {
        let block = self.skip(heading);
        let text = self.names.iter().fold(block.text, |text, (name, own)| text.replace(name, own));
        if block.language == "toml" {
            self.home.write("howdah.toml", text);
            return String::new();
        }
        let Some((before, after)) = text.split_once(START_THE_SERVICE) else { return self.type_in(&text) };
        let printed = self.type_in(before);
        self.start_the_service();
        printed + &self.type_in(after)
    }

    #[track_caller]
    pub fn skip(&mut self, heading: &str) -> Block {
        let block = self.unread.pop_front().expect("the page has no more");
        assert_eq!(block.heading, heading);
        block
    }

    /// For what the test itself wants to know.
    pub fn howdah(&self, words: &str) -> Howdah {
        self.at_home(howdah(words.split(' ')))
    }

    pub fn service_log(&self) -> String {
        fs::read_to_string(self.home.path().join("service.log")).unwrap_or_default()
    }

    fn at_home(&self, mut command: Howdah) -> Howdah {
        command.0.current_dir(self.home.path());
        command.env(self.variables.clone())
    }

    #[track_caller]
    fn type_in(&self, commands: &str) -> String {
        let ended =
            self.at_home(howdah_at("bash", ["-euxo", "pipefail", "-c", &format!("exec 2>&1\n{commands}")])).run();
        print!("{}", ended.exits(0).stdout);
        ended.stdout
    }

    fn start_the_service(&mut self) {
        let (mut serve, log) =
            (self.howdah("serve --listen 0"), File::create(self.home.path().join("service.log")).unwrap());
        serve.0.stdout(log.try_clone().unwrap()).stderr(log);
        self.service = Some(serve.start());
        wait_until("the service had started", || self.service_log().contains("http://"));
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return eprintln!("the service's log:\n{}", self.service_log());
        }
        let unread = self.unread.iter().filter(|block| block.language == "sh").map(|block| &block.heading);
        assert_eq!(Vec::from_iter(unread), [""; 0], "these were not run");
    }
}
