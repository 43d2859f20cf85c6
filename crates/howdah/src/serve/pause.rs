//! `howdah pause` and `howdah resume`.

use serde_json::json;
use store::Result;

use crate::exit::Exit;
use crate::jobs::JobsFile;
use crate::log;
use crate::stdout::say;

#[derive(clap::Args)]
pub struct Arguments {
    /// Jobs in howdah.toml
    #[arg(value_name = "JOB", required = true)]
    names: Vec<String>,

    /// Only check the names
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    jobs: JobsFile,
}

pub fn run(Arguments { names, dry_run, jobs }: Arguments, is_paused: bool, as_json: bool) -> Result<Exit> {
    let configuration = jobs.all()?;
    let home = configuration.serve.home(&configuration.file);
    names.iter().try_for_each(|name| configuration.position(name).map(drop))?;
    names.iter().filter(|_| !dry_run).try_for_each(|name| home.set_paused(name, is_paused))?;
    if !home.is_served()? {
        log::note(format_args!("no service is running on {}; this holds once one starts", home.0.display()));
    }
    if as_json {
        return say(json!({ "exit_code": 0, "dry_run": dry_run, "jobs": names, "paused": is_paused }))
            .map(|()| Exit::Done);
    }
    let prefix = if dry_run { "dry run: " } else { "" };
    let state = if is_paused { "paused; a run that is under way goes on to its end" } else { "resumed" };
    names.iter().try_for_each(|name| say(format_args!("{prefix}{name} is {state}"))).map(|()| Exit::Done)
}
