//! Counts what comes from the cluster, and holds it to the limit.

use copy::Bandwidth;
use metadata::Download;
use metadata::image::{Image, Scan};
use repository::Inflow;
use store::{Error, Result};

use super::intake::piece;
use super::translate;
use crate::Watch;

#[derive(Clone, Copy)]
pub(super) struct Meter<'a> {
    pub bandwidth: &'a Bandwidth,
    pub watch: &'a Watch,
}

impl Meter<'_> {
    pub async fn pay(self, bytes: usize) {
        self.watch.progress.bytes_done.add(bytes as u64);
        self.bandwidth.pay(bytes).await;
    }

    pub fn plan(self, bytes: u64) {
        self.watch.progress.bytes_planned.add(bytes);
    }

    /// With an `inflow` it is stored as it comes, and otherwise only described.
    pub async fn image(
        self,
        mut download: Download,
        md5: Option<&str>,
        mut inflow: Option<&mut Inflow>,
    ) -> Result<Image> {
        let mut scan = Scan::default();
        self.plan(download.length.unwrap_or(0));
        while let Some(bytes) = download.next().await.map_err(translate)? {
            self.pay(bytes.len()).await;
            if let Some(inflow) = &mut inflow {
                inflow.push(piece(bytes.clone())).await?;
            }
            scan.feed(bytes);
        }
        let advice =
            "if that happens again the file is damaged there, and `hdfs dfsadmin -saveNamespace` writes a new one";
        let advised = |error: Error| Error { cause: format!("{}; {advice}", error.cause), ..error }.at(&download.about);
        scan.finish(md5).map_err(translate).map_err(advised)
    }
}
