//! `howdah key`.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use repository::{Key, Repository, Secret};
use serde_json::json;
use store::{ErrorKind, Result};

use crate::exit::{Exit, invalid};
use crate::jobs::JobsFile;
use crate::log;
use crate::side::Side;
use crate::stdout::{say, say_either};
use crate::words::local;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,

    /// Check what was asked, and change nothing
    #[arg(short = 'n', long, global = true)]
    dry_run: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a new random key to a file, for --key-file
    New {
        /// The file, which must not exist yet
        file: PathBuf,
    },
    /// List a repository's keys
    List(Owner),
    /// Let another key or passphrase open a repository too
    Add {
        #[command(flatten)]
        owner: Owner,
        /// The file with the new one. --key-file gives one that the repository has
        file: PathBuf,
    },
    /// Remove a key, by the name that `key list` shows
    Remove {
        #[command(flatten)]
        owner: Owner,
        /// The key's name
        name: String,
    },
}

#[derive(clap::Args)]
struct Owner {
    /// A job in howdah.toml, or the URL of a repository
    #[arg(value_name = "JOB|TARGET")]
    word: String,

    #[command(flatten)]
    jobs: JobsFile,
    #[command(flatten)]
    side: Side,
}

impl Owner {
    async fn open(&self) -> Result<Arc<Repository>> {
        let named = self.jobs.find(&self.word)?;
        let target = named.resolve(&named.job.target, &self.side)?;
        let repository = Repository::open(&target, &named.access(&self.side)?).await?;
        let cause = "it is not an encrypted repository; one gets its first key from `howdah backup --key-file`";
        repository.filter(|it| it.is_encrypted()).ok_or_else(|| target.error(ErrorKind::Invalid, cause))
    }
}

pub async fn run(Arguments { action, dry_run }: Arguments, as_json: bool) -> Result<Exit> {
    let (verb, key) = match action {
        Action::List(owner) => return list(owner.open().await?.keys().await?, as_json).map(|()| Exit::Done),
        Action::New { file } => {
            write_new(&file, dry_run).map_err(|error| invalid(error).at(file.display()))?;
            log::note("keep a copy of it elsewhere; nothing can be restored without it");
            ("wrote", file.display().to_string())
        }
        Action::Add { owner, file } => {
            let (secret, repository) = (Secret::read(&file)?, owner.open().await?);
            ("added", if dry_run { file.display().to_string() } else { repository.add_key(&secret).await? })
        }
        Action::Remove { owner, name } => {
            owner.open().await?.remove_key(&name, dry_run).await.map(|()| ("removed", name))?
        }
    };
    let sentence = format!("{}{verb} the key {key}", if dry_run { "dry run: " } else { "" });
    say_either(as_json, json!({ "exit_code": 0, "dry_run": dry_run, "key": key }), sentence).map(|()| Exit::Done)
}

fn write_new(path: &Path, dry_run: bool) -> std::io::Result<()> {
    if path.symlink_metadata().is_ok() {
        return Err(std::io::Error::other("it exists, and may be the only key to something; name a new file"));
    } else if dry_run {
        return Ok(());
    }
    let mut file = std::fs::File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(Secret::generate().as_bytes())?;
    file.sync_all()?;
    std::path::absolute(path)?.parent().map_or(Ok(()), |directory| std::fs::File::open(directory)?.sync_all())
}

fn list(keys: Vec<Key>, as_json: bool) -> Result<()> {
    let added = |key: &Key| Timestamp::from_nanosecond(key.added.0).unwrap_or_default();
    if as_json {
        let describe =
            |key: &Key| json!({ "name": key.name, "added": added(key).to_string(), "in_use": key.is_in_use });
        return say(serde_json::Value::from_iter(keys.iter().map(describe)));
    }
    keys.iter().try_for_each(|key| {
        say(format_args!(
            "{}  {}{}",
            key.name.escape_debug(),
            local(added(key)),
            if key.is_in_use { "  in use" } else { "" }
        ))
    })
}
