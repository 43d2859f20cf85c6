//! The commands with which a job's application helps.

use backup::{Commands, when};
use schemars::JsonSchema;
use serde::Deserialize;
use store::Result;

use super::Named;
use crate::exit::invalid;

const USUAL_TIMEOUT: &str = "1h";

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write a line for sh in quotes, or a list of quoted words in brackets")]
pub enum CommandLine {
    ForShell(String),
    Words(Vec<String>),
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
    pub fn commands(&self) -> Result<Commands> {
        let (job, name) = (&self.job, &self.name);
        let invalid = |key: &str, cause: &str| invalid(cause).at(format_args!("job {name}: {key}"));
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
