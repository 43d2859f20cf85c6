//! Azure Blob Storage. An account with a hierarchical namespace is reached through its blob endpoint too.

mod blobs;
mod signer;

use std::sync::Arc;

use hadoop::Config;

use super::http::{Http, routed_client};
use super::service::Service;
use crate::Result;

/// `host` is what followed the container in the URL, if anything. Returns the service, and the container's address.
pub(super) fn open(container: &str, host: &str, config: &Config) -> Result<(Arc<dyn Service>, String)> {
    let client = routed_client(config, None)?;
    let signer = signer::AzureSigner::new(container, host, config, client.clone())?;
    let address = signer.container_url.clone();
    Ok((Arc::new(blobs::Blobs(Http::new(client, signer))), address))
}
