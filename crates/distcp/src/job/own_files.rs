//! The files of `-log` and `-xtrack`. They are written locally, and copied to their directories at the end.

use std::fs::File;
use std::io::{self, BufWriter};
use std::sync::Arc;

use copy::Whose;
use store::{Error, ErrorKind, Path, Place};
use tempfile::TempDir;

use super::Job;
use crate::exit::Result;
use crate::{options, track};

pub(super) struct OwnFiles {
    local: TempDir,
    pub place: Place,
}

impl OwnFiles {
    pub fn create_log(&self) -> store::Result<BufWriter<File>> {
        File::create(self.local.path().join("part-m-00000")).map(BufWriter::new).map_err(temporary)
    }
}

impl Job<'_> {
    pub(super) fn own_files(&self, directory: Option<&str>) -> Result<Option<OwnFiles>> {
        let Some(directory) = directory else { return Ok(None) };
        let local = TempDir::new().map_err(temporary)?;
        Ok(Some(OwnFiles { local, place: self.systems.place(&self.systems.uri(directory)?)? }))
    }

    pub(super) async fn track(&self, OwnFiles { local, place }: OwnFiles) -> store::Result<()> {
        let (layout, is_left_out) = (&self.layout, self.path_test());
        let has = |path: &Path, whose| if path.is_top() { layout.copies_top } else { !is_left_out(path, whose) };
        let source_uri = |path: &Path| layout.source_uri(path).filter(|_| has(path, Whose::Source));
        track::write(&local.path().join("source_sorted.seq"), &layout.source, source_uri).await?;
        // -updateRoot does not reach DistCp's listing of the target.
        let lacks_top = self.arguments.syncs() && !layout.is_one_file();
        let is_listed = |path: &Path| has(path, Whose::Target) && !(path.is_top() && lacks_top);
        let target_uri = |path: &Path| is_listed(path).then(|| self.target.uri.join(path));
        track::write(&local.path().join("target_sorted.seq"), &self.target.place.clone().into(), target_uri).await?;
        self.publish(local.path(), place).await
    }

    pub(super) async fn publish_log(
        &self,
        OwnFiles { local, place }: OwnFiles,
        is_a_success: bool,
    ) -> store::Result<()> {
        let (marker, name) = (place.child(&store::Name::own("_SUCCESS")), local.path().join("_SUCCESS"));
        self.publish(local.path(), place).await?;
        if !is_a_success {
            // An earlier run's would vouch for this one.
            return marker.remove(false).await;
        }
        File::create(&name).map_err(temporary)?;
        self.publish(&name, marker).await
    }

    async fn publish(&self, local: &std::path::Path, place: Place) -> store::Result<()> {
        let source = store::resolve(local.as_os_str(), &*self.systems)?;
        let options = options::for_own_files(&self.systems.config).map_err(|stop| stop.error)?;
        let report = copy::run(source, place, options, Arc::default(), self.interrupt).await;
        let failure = report.take_failures().next().transpose()?.map(|failure| failure.error);
        report.error.or(failure).map_or(Ok(()), Err)
    }
}

pub(super) fn temporary(error: io::Error) -> Error {
    Error::new(ErrorKind::Other, format_args!("a local file failed: {error}; check TMPDIR and the target"))
}
