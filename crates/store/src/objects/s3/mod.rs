//! Amazon S3, and the services that speak its protocol.

mod amazon;
mod credentials;
mod encryption;
mod history;
mod protocol;
mod settings;
mod signer;

use std::sync::Arc;

use hadoop::Config;

pub(super) use self::protocol::{Dialect, Protocol};
use self::settings::Settings;
use super::http::{Http, routed_client};
use super::service::Service;
use crate::Result;

/// Returns the service, and the bucket's address.
pub(super) fn open(bucket: &str, config: &Config) -> Result<(Arc<dyn Service>, String)> {
    let settings = Settings::new(config, bucket)?;
    let dialect = amazon::Amazon::new(&settings)?;
    let signer = signer::AwsSigner::new(&settings, dialect.sends_a_key())?;
    let address = signer.address();
    let http = Http::new(routed_client(config, settings.proxy()?)?, signer);
    Ok((Arc::new(Protocol { http, bucket: bucket.into(), dialect }), address))
}
