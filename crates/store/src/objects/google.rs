//! Google Cloud Storage, through its XML interface.

use std::sync::Arc;

use async_trait::async_trait;
use hadoop::Config;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use object_store::client::HttpRequest;
use object_store::gcp::{GcpCredentialProvider, GoogleCloudStorageBuilder, GoogleConfigKey};

use super::checksum::{self, Algorithm, Checksum};
use super::http::{Http, Signer, routed_client};
use super::reply::{header, other_headers, required};
use super::request::{Request, unsendable};
use super::s3::{Dialect, Protocol};
use super::service::{Condition, Head, Service, Stamp, Traits};
use super::tokens::{self, TokenConnector, no_credentials};
use super::unsupported;
use crate::{Result, WholeCrc};

const LABEL: &str = "x-goog-meta-howdah";
const ADVICE: &str = "set GOOGLE_APPLICATION_CREDENTIALS or fs.gs.auth.service.account.json.keyfile to a key file";
const KEY_FILES: [&str; 2] =
    ["fs.gs.auth.service.account.json.keyfile", "google.cloud.auth.service.account.json.keyfile"];
const REFUSED: [(&str, &str); 8] = [
    ("fs.gs.auth.service.account.private.key", "a login by a key that is not in a JSON file"),
    ("fs.gs.auth.service.account.keyfile", "a login by a key that is not in a JSON file"),
    ("google.cloud.auth.service.account.private.key", "a login by a key that is not in a JSON file"),
    ("google.cloud.auth.service.account.keyfile", "a login by a key that is not in a JSON file"),
    ("fs.gs.auth.client.id", "a person's login"),
    ("fs.gs.encryption.key", "encryption with a key of yours"),
    ("fs.gs.auth.impersonation.service.account", "acting as another account"),
    ("fs.gs.auth.access.token.provider", "a token provider written in Java"),
];

struct Google;

struct GoogleSigner {
    bucket_url: String,
    /// Nothing for anonymous access.
    tokens: Option<GcpCredentialProvider>,
}

/// Returns the service, and the bucket's address.
pub(super) fn open(bucket: &str, config: &Config) -> Result<(Arc<dyn Service>, String)> {
    if let Some((key, what)) = REFUSED.iter().find(|(key, _)| config.keys_with_prefix(key).next().is_some()) {
        return Err(unsupported(key, what));
    }
    let client = routed_client(config, None)?;
    let mut builder = GoogleCloudStorageBuilder::from_env().with_bucket_name(bucket).with_retry(tokens::retries());
    if let Some(file) = config.get(KEY_FILES[0])?.or(config.get(KEY_FILES[1])?) {
        builder = builder.with_service_account_path(file);
    }
    let endpoint = config.get("fs.gs.storage.root.url")?.or(builder.get_config_value(&GoogleConfigKey::BaseUrl));
    let bucket_url =
        format!("{}/{bucket}", endpoint.as_deref().unwrap_or("https://storage.googleapis.com").trim_end_matches('/'));
    let tokens = match config.get("fs.gs.auth.type")?.as_deref() {
        Some("UNAUTHENTICATED") => None,
        None | Some("SERVICE_ACCOUNT_JSON_KEYFILE" | "APPLICATION_DEFAULT" | "COMPUTE_ENGINE") => {
            let store = builder.with_http_connector(TokenConnector::new(config, client.clone())?).build();
            Some(store.map_err(|error| no_credentials(error, ADVICE))?.credentials().clone())
        }
        Some(_) => return Err(unsupported("fs.gs.auth.type", "a way to log in")),
    };
    let http = Http::new(client, GoogleSigner { bucket_url: bucket_url.clone(), tokens });
    Ok((Arc::new(Protocol { http, bucket: bucket.into(), dialect: Google }), bucket_url))
}

#[async_trait]
impl Signer for GoogleSigner {
    async fn sign(&self, request: &Request<'_>) -> Result<HttpRequest> {
        let mut request = request.unsigned(&self.bucket_url)?;
        if let Some(tokens) = &self.tokens {
            let token = tokens.get_credential().await.map_err(|error| no_credentials(error, ADVICE))?;
            let value = HeaderValue::try_from(format!("Bearer {}", token.bearer)).map_err(|_| unsendable())?;
            request.headers_mut().insert(AUTHORIZATION, value);
        }
        Ok(request)
    }
}

impl Dialect for Google {
    const IS_AMAZONS: bool = false;
    const VERSION: (&str, &str) = ("Generation", "x-goog-generation");

    fn traits(&self) -> Traits {
        Traits {
            longest_label: 8000,
            marker_suffix: "/",
            most_parts: 10_000,
            largest_copy: u64::MAX,
            checks_md5: false,
            refuses_name: |name| {
                name.contains(char::is_control).then_some("Google's names cannot hold control characters")
            },
        }
    }

    fn describe(&self, headers: &HeaderMap) -> Result<Head> {
        let hashes = headers.get_all("x-goog-hash").iter().filter_map(|value| value.to_str().ok());
        let crc = hashes.flat_map(|value| value.split(',')).find_map(|hash| hash.trim().strip_prefix("crc32c="));
        Ok(Head {
            size: required(headers, "x-goog-stored-content-length")?,
            checksum: crc.and_then(|crc| Checksum::decode(Algorithm::Crc32c, crc)),
            label: header(headers, LABEL).map(str::to_owned),
            other_headers: other_headers(headers, &["x-goog-meta-", "x-goog-storage-class"]),
            ..Head::default()
        })
    }

    /// Otherwise an object that was stored as gzip is unpacked on its way out.
    fn access<'a>(&self, request: Request<'a>) -> Request<'a> {
        request.header("accept-encoding", "gzip")
    }

    fn stamp<'a>(&self, request: Request<'a>, stamp: &Stamp) -> Request<'a> {
        request.headers(&stamp.other_headers).header_if(LABEL, stamp.label.as_ref())
    }

    fn checksum<'a>(&self, request: Request<'a>, crc: WholeCrc) -> Request<'a> {
        request.header("x-goog-hash", format!("crc32c={}", checksum::encode(crc)))
    }

    fn condition<'a>(&self, request: Request<'a>, condition: &Condition) -> Request<'a> {
        let generation = match condition {
            Condition::Anything => None,
            Condition::Nothing => Some("0"),
            Condition::Version(generation) => Some(generation.as_str()),
        };
        request.header_if("x-goog-if-generation-match", generation)
    }

    fn copy_source<'a>(&self, request: Request<'a>, source: String, version: &str) -> Request<'a> {
        request.header("x-goog-copy-source", source).header("x-goog-copy-source-if-generation-match", version)
    }

    fn replace_metadata<'a>(&self, request: Request<'a>) -> Request<'a> {
        request.header("x-goog-metadata-directive", "REPLACE")
    }
}
