//! What a job backs up, and the commands with which its application helps.

use std::fmt;

use backup::{Commands, namenode, stored, tables, when};
use schemars::JsonSchema;
use serde::Deserialize;
use store::{Error, ErrorKind, Path, Place, Result};

use crate::jobs::Named;
use crate::side::Side;

const USUAL_TIMEOUT: &str = "1h";

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write a URL in quotes, or a list of them in brackets")]
pub enum Source {
    One(String),
    /// Even one directory is at its full path in a point, so the list can grow.
    Several(Vec<String>),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write a line for sh in quotes, or a list of quoted words in brackets")]
pub enum CommandLine {
    ForShell(String),
    Words(Vec<String>),
}

impl Source {
    pub fn urls(&self) -> &[String] {
        match self {
            Source::One(url) => std::slice::from_ref(url),
            Source::Several(urls) => urls,
        }
    }

    pub fn namenode(&self) -> Option<&str> {
        if let Source::One(url) = self { Some(url.as_str()).filter(|url| namenode::is_a_url(url)) } else { None }
    }

    pub fn tables(&self) -> Option<&str> {
        if let Source::One(url) = self { Some(url.as_str()).filter(|url| tables::is_a_url(url)) } else { None }
    }

    pub fn urls_mut(&mut self) -> &mut [String] {
        match self {
            Source::One(url) => std::slice::from_mut(url),
            Source::Several(urls) => urls,
        }
    }

    pub fn resolve(&self, named: &Named, side: &Side) -> Result<Place> {
        match self {
            Source::One(url) => named.resolve(url, side),
            Source::Several(urls) => {
                backup::together(urls.iter().map(|it| named.resolve(it, side)).collect::<Result<_>>()?)
            }
        }
    }

    /// What a repository knows it as by default. Its cluster may be gone, and its configuration too.
    pub fn name(&self, named: &Named, side: &Side) -> String {
        self.name_by(named, side, |url| named.resolve(url, side))
    }

    pub fn name_by(&self, named: &Named, side: &Side, mut resolve: impl FnMut(&str) -> Result<Place>) -> String {
        match self {
            Source::One(url) if namenode::is_a_url(url) => namenode::source_name(url, &named.side_for(url, side)),
            Source::One(url) if tables::is_a_url(url) => tables::locate(url).map_or(url.clone(), |it| it.to_string()),
            Source::One(url) => resolve(url).map_or(url.clone(), |place| stored::source_name(&place)),
            Source::Several(urls) => {
                let url = urls.first().map_or("", String::as_str);
                let as_typed = || String::from_iter(url.split_inclusive('/').take(3));
                let top = resolve(url).map_or_else(|_| as_typed(), |it| it.at(Path::default()).to_string());
                stored::name_of_several(&named.name, &top)
            }
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.urls().join(", "))
    }
}

impl CommandLine {
    /// Nothing if it is blank. `flags` are those for sh.
    pub fn words(&self, flags: &str) -> Option<Vec<String>> {
        match self {
            CommandLine::ForShell(line) if line.trim().is_empty() => None,
            // A file with CRLF has those in a string of several lines too, and sh would take each CR for part of a word.
            CommandLine::ForShell(line) => Some(vec!["/bin/sh".into(), flags.into(), line.replace("\r\n", "\n")]),
            CommandLine::Words(words) => words.first().filter(|program| !program.is_empty()).map(|_| words.clone()),
        }
    }
}

impl Named {
    /// What a repository knows the job's source as.
    pub fn source_name(&self, side: &Side) -> Option<String> {
        self.job.source_name.clone().or_else(|| Some(self.job.source.as_ref()?.name(self, side)))
    }

    pub fn commands(&self) -> Result<Commands> {
        let (job, name) = (&self.job, &self.name);
        let invalid =
            |key: &str, cause: &str| Error::new(ErrorKind::Invalid, cause).at(format_args!("job {name}: {key}"));
        let words = |key, flags, line: &Option<CommandLine>| {
            let blank = || invalid(key, "it is empty; write a command, or leave the key out");
            line.as_ref().map(|line| line.words(flags).ok_or_else(blank)).transpose()
        };
        let timeout = when::length(job.command_timeout.as_deref().unwrap_or(USUAL_TIMEOUT));
        Ok(Commands {
            job: name.clone(),
            directory: job.directory.clone(),
            // A dump that fails must fail the run, whatever lines follow it. `after` has to go on.
            before: words("before", "-ec", &job.before)?,
            after: words("after", "-c", &job.after)?,
            timeout: timeout.map_err(|cause| invalid("command_timeout", &cause))?,
        })
    }
}
