//! `-atomic`: the target is built under another name, and gets its own only when it is whole.

use store::{Name, Place};

use crate::Arguments;
use crate::exit::{Code, Result};
use crate::file_systems::FileSystems;
use crate::layout::Target;

pub(crate) struct Work {
    pub place: Place,
    directory_mode: u16,
}

impl Work {
    pub async fn plan(arguments: &Arguments, systems: &FileSystems, target: &Target, nonce: u32) -> Result<Work> {
        let name = target.uri.path.name().filter(|_| target.entry.is_none()).ok_or_else(|| {
            Code::Invalid.because(format_args!("{} exists, and -atomic makes a new target; name another", target.uri))
        })?;
        // Above any parents that are missing, which a failure would leave behind.
        let lacking = missing_parents(&target.place).await?;
        let beside = target.uri.at(target.uri.path.ancestors().nth(lacking.len()).unwrap_or_default());
        let directory = arguments.value("tmp").map_or(Ok(beside), |directory| systems.uri(directory))?;
        if directory.root != target.uri.root {
            let cause = format!("{directory} is not on the target's file system; name a directory there for -tmp");
            return Err(Code::Failed.because(cause));
        }
        let name = Name::own(format_args!("._WIP_{:.50}{}", name.to_string(), nonce));
        Ok(Work { place: systems.place(&directory.child(&name))?, directory_mode: 0o777 & !systems.config.umask()? })
    }

    pub async fn commit(&self, target: &Place) -> store::Result<()> {
        let missing = missing_parents(target).await?;
        for parent in missing.iter().rev() {
            parent.make_directory(self.directory_mode).await?;
        }
        self.place.rename(target, false).await?;
        for parent in missing.iter().chain([target]).filter_map(Place::parent) {
            parent.sync_directory().await?;
        }
        Ok(())
    }

    pub async fn discard(&self) {
        if let Err(error) = self.place.remove(true).await {
            tracing::warn!("the unfinished copy could not be removed: {error}");
        }
    }
}

/// The nearest comes first. An object's key implies the directories above it.
async fn missing_parents(target: &Place) -> store::Result<Vec<Place>> {
    match target.parent().filter(|it| it.store.objects().is_none()) {
        Some(parent) => parent.missing_upwards().await,
        None => Ok(Vec::new()),
    }
}
