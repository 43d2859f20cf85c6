//! Gives a file or directory its final name, after moving aside anything of another kind that has it.

use store::{Path, Place, Result};

use super::Executor;
use super::directory::Directory;
use crate::plan::Occupant;

impl Executor {
    /// The one way in which anything staged gets a final name.
    pub(super) async fn publish<T>(
        &self,
        directory: &Directory,
        staged: &Place,
        path: &Path,
        occupant: &Occupant<T>,
    ) -> Result<()> {
        self.clear_the_way(directory, path, occupant).await?;
        staged.rename(&directory.place_of(path), matches!(occupant, Occupant::SameKind(_))).await
    }

    pub(super) async fn clear_the_way<T>(
        &self,
        directory: &Directory,
        path: &Path,
        occupant: &Occupant<T>,
    ) -> Result<()> {
        directory.allow_changes().await?;
        if let Occupant::OtherKind(_) = occupant {
            directory.lock().check().await?;
            let (place, aside) = (directory.place_of(path), directory.place.child(&self.job.moved_aside.add(path)));
            place.rename(&aside, false).await?;
            tracing::warn!("{place} was in the way, and is at {aside} until the deletes");
        }
        Ok(())
    }
}
