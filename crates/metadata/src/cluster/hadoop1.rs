//! The one NameNode of Hadoop 1, which serves one image and one log.

use reqwest::Url;

use crate::edits::Reader;
use crate::fetch::Incoming;
use crate::image::Image;
use crate::old_rpc::OldRpc;
use crate::{Download, ErrorKind, Result, Storage, Web, web};

pub struct Hadoop1 {
    pub(super) web: Web,
    pub(super) url: Url,
    /// Nothing if it is secure.
    pub(super) rpc: Option<OldRpc>,
}

impl Hadoop1 {
    pub async fn image(&self) -> Result<Download> {
        self.web.get(&web::at(&self.url, "getimage", "getimage=1"), "the image").await
    }

    pub async fn edits(&self) -> Result<Incoming> {
        let download = self.web.get(&web::at(&self.url, "getimage", "getedit=1"), "the edits").await?;
        Ok(Incoming::new(download, Reader::new(1, None)))
    }

    /// The NameNode does not answer this while it puts a checkpoint in place, unless it is secure and is not asked.
    pub async fn storage(&self, image: &Image) -> Result<Storage> {
        let (layout, namespace) = (image.layout, image.namespace.unwrap_or_default());
        if !layout.is_of_hadoop1() {
            let cause = "it does not show its configuration at /conf; name it by its nameservice";
            return Err(ErrorKind::Invalid.saying(cause).about(self.url.authority()));
        }
        let before_ctime = [layout.0.to_be_bytes(), namespace.to_be_bytes()].concat();
        let ctime = match &self.rpc {
            Some(rpc) => Some(rpc.ask_hadoop_1("DatanodeProtocol", "versionRequest", &before_ctime).await?),
            None => None,
        };
        Ok(Storage { layout, namespace, cluster: String::new(), block_pool: String::new(), ctime })
    }

    /// Of the file that new edits go to. During a checkpoint that is not the one that it serves.
    pub async fn length_of_the_open_log(&self) -> Result<Option<u64>> {
        let Some(rpc) = &self.rpc else { return Ok(None) };
        rpc.ask_hadoop_1("NamenodeProtocol", "getEditLogSize", b"long").await.map(Some)
    }
}
