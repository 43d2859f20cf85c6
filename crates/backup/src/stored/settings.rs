//! What a backup to a repository is told beside its request, and which sources and targets that allows.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use repository::{Access, Repository};
use store::{ErrorKind, Place, Result};

#[derive(Clone, Default)]
pub struct Settings {
    /// Also on HDFS.
    pub is_wanted: bool,
    pub access: Access,
    pub source_name: Option<String>,
    pub lock_for: Option<Duration>,
}

impl Settings {
    /// If not, the target is a mirror, and none of these settings may be given.
    pub async fn is_for_a_repository(&self, target: &Place) -> Result<bool> {
        let Settings { is_wanted, access, source_name, lock_for } = self;
        if *is_wanted || crate::is_a_repository(target).await? {
            return Ok(true);
        }
        match access.secret.is_some() || access.as_of.is_some() || source_name.is_some() || lock_for.is_some() {
            true => Err(target.error(ErrorKind::Invalid, "those options are for a repository; add --repository")),
            false => Ok(false),
        }
    }

    pub(crate) fn check_target(&self, target: &Place) -> Result<()> {
        if self.access.as_of.is_some() {
            Err(target.error(ErrorKind::Invalid, "the past cannot be changed; leave out --as-of"))
        } else if self.lock_for.is_some() && target.store.objects().is_none() {
            Err(target.error(ErrorKind::Invalid, "--lock-for needs an S3 bucket that has Object Lock"))
        } else {
            Ok(())
        }
    }

    /// For files that their source soon replaces, so that time counts for more than room.
    pub(crate) fn for_speed(&self) -> Settings {
        let mut settings = self.clone();
        settings.access.tuning.compression = 1;
        settings
    }

    /// For one stream, which is to go as fast as it comes and in little memory.
    pub(crate) fn for_a_stream(&self) -> Settings {
        let mut settings = self.for_speed();
        settings.access.tuning.pack_size = 3 << 20;
        settings
    }

    /// Makes it if it is not there.
    pub(crate) async fn open(&self, target: &Place, dry_run: bool) -> Result<Arc<Repository>> {
        match Repository::open(target, &self.access).await? {
            Some(repository) => Ok(repository),
            None if dry_run => Repository::check_room(target).await.and(Repository::imagine(target, &self.access)),
            None => Repository::create(target, &self.access).await,
        }
    }
}

pub(crate) async fn check_sides(source: &Place, target: &Place, settings: &Settings) -> Result<()> {
    try_join_all(source.directories().iter().map(|directory| check_pair(directory, target, settings))).await.map(drop)
}

async fn check_pair(source: &Place, target: &Place, settings: &Settings) -> Result<()> {
    let entry =
        source.stat(store::Detail::Brief).await?.ok_or_else(|| source.refusal("no such directory; check the path"))?;
    let mut holders = std::iter::once(source.path.clone()).chain(source.path.ancestors());
    let invalid = |place: &Place, cause: &str| Err(place.error(ErrorKind::Invalid, cause));
    if !entry.is_directory() {
        invalid(source, "it is not a directory; name one")
    } else if source.store.raw_view(&source.path).is_some() {
        invalid(source, "a repository has a key of its own; name the source without /.reserved/raw, and add --key-file")
    } else if entry.is_encrypted && settings.access.secret.is_none() {
        Err(source.refusal("it is in an encryption zone, so its repository must be encrypted; add --key-file"))
    } else if let Err(error) = settings.check_target(target) {
        Err(error)
    } else if holders.any(|path| source.store.address(&path) == target.store.address(&target.path)) {
        Err(target.refusal("it is the source, or holds it; name another target"))
    } else {
        Ok(())
    }
}
