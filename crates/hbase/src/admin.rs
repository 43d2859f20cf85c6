//! What region servers say of their files, and having them flush.

use futures_util::{StreamExt, TryStreamExt, stream};
use prost::Message;

use crate::client::Post;
use crate::manifest::LiveFile;
use crate::messages::{Nothing, RegionSpecifier};
use crate::regions::{BY_ITS_NAME, META};
use crate::{Client, Error, Result, Service, Table};

const REGIONS_AT_ONCE: usize = 16;

messages! {
    RegionRequest {
        1 region: RegionSpecifier = (message, required),
    }

    StoreFiles {
        1 urls: Vec<String> = (string, repeated),
    }
}

impl Client {
    /// The URL of the root directory, from that of one of `hbase:meta`'s files. A new cluster has none before a flush.
    pub async fn root(&self) -> Result<String> {
        let request = RegionRequest { region: RegionSpecifier { kind: BY_ITS_NAME, name: META.into() } };
        let ask = || async {
            let server = self.holder(Post::Meta).await?;
            let mut files: StoreFiles = self.call((&server, Service::Admin), "GetStoreFile", &request, &[]).await?.0;
            if files.urls.is_empty() {
                self.call::<Nothing>((&server, Service::Admin), "FlushRegion", &request, &[]).await?;
                files = self.call((&server, Service::Admin), "GetStoreFile", &request, &[]).await?.0;
            }
            let root = files.urls.first().and_then(|url| Some(url.rsplit_once("/data/hbase/meta/")?.0.to_owned()));
            // A flush that another has begun is not waited for.
            root.ok_or_else(|| Error::Unavailable("hbase:meta has no file yet to tell the root by".into()))
        };
        self.persist(|| async { ask().await.inspect_err(|error| self.doubt(Post::Meta, error)) }).await
    }
}

impl Table {
    pub async fn flush(&self) -> Result<()> {
        match self.ask_each_region::<Nothing>("FlushRegion").await {
            Err(Error::Disabled(_)) => Ok(()),
            flushed => flushed.map(drop),
        }
    }

    /// Each that a region reads from now.
    pub async fn store_files(&self) -> Result<Vec<LiveFile>> {
        let lists = self.ask_each_region::<StoreFiles>("GetStoreFile").await?;
        let file = |url: &String| {
            let mut parts = url.rsplit('/').map(String::from);
            let [name, family, region] = [(); 3].map(|()| parts.next().unwrap_or_default());
            LiveFile { region, family, name }
        };
        Ok(lists.iter().flat_map(|it| &it.urls).map(file).collect())
    }

    async fn ask_each_region<T: Message + Default>(&self, method: &str) -> Result<Vec<T>> {
        let attempt = || async {
            let regions = &self.regions().await?;
            let calls = stream::iter(0..regions.len()).map(|index| async move {
                let (server, request) =
                    (regions[index].server()?, RegionRequest { region: regions[index].specifier() });
                Ok(self.client.call((server, Service::Admin), method, &request, &[]).await?.0)
            });
            match calls.buffered(REGIONS_AT_ONCE).try_collect().await {
                Err(error) => Err(self.doubting(regions, error).await),
                replies => replies,
            }
        };
        self.client.persist(attempt).await
    }
}
