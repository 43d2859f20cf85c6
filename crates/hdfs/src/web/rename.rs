//! Renames that fail if the name is taken, or replace a file, on servers that can do so and on those that cannot.

use super::call::Call;
use super::refusal::{is_remote, missing, remote, taken};
use super::{Client, child, json, parent, put};
use crate::{Error, FileStatus, Namespace, Result};

/// A copy takes a name with this in it for its own leftover, to be deleted with the other extras.
const ASIDE: &str = ".howdah-aside-";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    Plain,
    Overwrite,
    ToTrash,
}

impl Client {
    pub(super) async fn move_to(&self, from: &str, to: &str, manner: Manner) -> Result<()> {
        self.confirm(from).await?;
        match self.is_namenode().await? {
            true => self.rename_atomically(from, to, manner).await?,
            false => self.rename_in_steps(from, to, manner).await?,
        }
        self.0.lineage.moved(from, to);
        Ok(())
    }

    async fn rename_atomically(&self, from: &str, to: &str, manner: Manner) -> Result<()> {
        let option = match manner {
            Manner::Plain => "NONE",
            Manner::Overwrite => "OVERWRITE",
            Manner::ToTrash => "TO_TRASH",
        };
        let call = put("RENAME", from).with("destination", to).with("renameoptions", option);
        match self.0.service.send(&call).await {
            Err(error) if is_remote(&error) && call.may_have_run_before() && self.has_moved(from, to).await? => Ok(()),
            // Only a server that ignores the option answers in words.
            reply => match reply?.content()?.is_empty() {
                true => Ok(()),
                false => Err(Error::Unexpected("renames as a gateway does, unlike before")),
            },
        }
    }

    /// It is also missing if its whole directory was taken away, and then `to` is still the old file.
    async fn has_moved(&self, from: &str, to: &str) -> Result<bool> {
        self.directory(parent(from)).await?;
        let (source, target) = tokio::try_join!(self.status(from), self.status(to))?;
        let made = self.0.lineage.id(from);
        Ok(source.is_none() && target.is_some_and(|target| made.is_none_or(|id| id == target.id)))
    }

    /// The old file moves aside, the new one takes its name, and only then is the old one deleted. A crash leaves the
    /// old one beside its name, where no later run clears it away before that name is filled again.
    async fn rename_in_steps(&self, from: &str, to: &str, manner: Manner) -> Result<()> {
        let (source, occupant) = tokio::try_join!(self.status(from), self.status(to))?;
        let source = source.ok_or_else(|| missing(from))?;
        let Some(occupant) = occupant else { return self.rename_if_free(from, to, &source).await };
        if manner != Manner::Overwrite || occupant.is_directory() || source.is_directory() {
            return Err(taken(to));
        }
        let name = format!("{:.50}{ASIDE}{:08x}", name_of(to), uuid::Uuid::new_v4().as_fields().0);
        let aside = child(parent(to), &name);
        self.rename_if_free(to, &aside, &occupant).await?;
        if let Err(error) = self.rename_if_free(from, to, &source).await {
            if self.rename_if_free(&aside, to, &occupant).await.is_err() {
                tracing::warn!("{to} could not be replaced, and its old version is at {aside}");
            }
            return Err(error);
        }
        self.delete(&aside, false).await.map(drop)
    }

    /// A gateway answers `false` for most failures, and if a directory has the name, it moves the source into that.
    /// Of two who want one name, one gets it. The other finds itself inside, and backs out.
    async fn rename_if_free(&self, from: &str, to: &str, source: &FileStatus) -> Result<()> {
        let call = plain_rename(from, to);
        let json::Outcome { boolean } = self.0.service.send(&call).await?.json()?;
        let may_have_moved = boolean || call.may_have_run_before();
        match self.status(to).await? {
            Some(found) if may_have_moved && is_same(&found, source) => Ok(()),
            Some(found) => {
                let inside = child(to, name_of(from));
                if may_have_moved
                    && found.is_directory()
                    && self.status(&inside).await?.is_some_and(|inside| is_same(&inside, source))
                {
                    self.tell(&plain_rename(&inside, from)).await?;
                }
                Err(taken(to))
            }
            None if self.status(from).await?.is_none() => Err(missing(from)),
            None => {
                self.directory(parent(to)).await?;
                Err(remote("IOException", &format!("the gateway would not rename {from} to it, and gave no reason")))
            }
        }
    }
}

/// A gateway trims its parameters, so a slash guards the spaces at a name's end.
fn plain_rename(from: &str, to: &str) -> Call {
    put("RENAME", from).with("destination", format_args!("{to}/"))
}

/// Before Hadoop 3 a gateway tells no inode. A rename keeps the time of what it moves, and changes that of where to.
fn is_same(a: &FileStatus, b: &FileStatus) -> bool {
    let looks = |it: &FileStatus| (it.file_type, it.length, it.modified_millis);
    a.id == b.id && (a.id != 0 || looks(a) == looks(b))
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
