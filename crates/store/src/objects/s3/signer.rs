//! Finds a bucket's endpoint and region, and signs requests for them.

use std::sync::Arc;

use async_trait::async_trait;
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region};
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use http::HeaderMap;
use object_store::aws::AwsAuthorizer;
use object_store::client::HttpRequest;
use parking_lot::RwLock;
use reqwest::Url;
use tokio::sync::OnceCell;

use super::credentials::{Keys, Sources};
use super::settings::Settings;
use crate::objects::http::Signer;
use crate::objects::reply::header;
use crate::objects::request::{Request, unsendable};
use crate::objects::{variable, with_scheme};
use crate::{Error, ErrorKind, Result};

/// Any region of AWS tells where a bucket is, and other services take this one by default.
const FIRST_GUESS: &str = "us-east-1";

pub(super) struct AwsSigner {
    bucket: String,
    endpoint: Option<String>,
    region: Option<String>,
    scheme: &'static str,
    is_path_style: Option<bool>,
    is_fips: bool,
    requester_pays: bool,
    sends_a_key: bool,
    sources: Sources,
    session: OnceCell<Session>,
}

/// What takes AWS's own configuration to know.
struct Session {
    keys: Keys,
    endpoint: Option<String>,
    location: RwLock<Arc<Location>>,
}

struct Location {
    region: String,
    bucket_url: String,
}

impl AwsSigner {
    pub fn new(settings: &Settings, sends_a_key: bool) -> Result<AwsSigner> {
        let from_the_environment = || variable("AWS_ENDPOINT_URL_S3").or_else(|| variable("AWS_ENDPOINT_URL"));
        let signer = AwsSigner {
            bucket: settings.bucket.into(),
            endpoint: settings.get("endpoint")?.or_else(from_the_environment),
            region: settings.get("endpoint.region")?,
            scheme: if settings.flag("connection.ssl.enabled")? == Some(false) { "http" } else { "https" },
            is_path_style: settings.flag("path.style.access")?,
            is_fips: settings.flag("endpoint.fips")? == Some(true),
            requester_pays: settings.flag("requester.pays.enabled")? == Some(true),
            sends_a_key,
            sources: Sources::new(settings)?,
            session: OnceCell::new(),
        };
        signer.locate(signer.endpoint.as_deref(), FIRST_GUESS).map(|_| signer)
    }

    pub fn address(&self) -> String {
        format!("s3:{}/{}", self.endpoint.as_deref().unwrap_or_default(), self.bucket)
    }

    async fn start_session(&self) -> Result<Session> {
        let client =
            aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring)).build_https();
        let providers = ProviderConfig::without_region().with_http_client(client.clone());
        // The usual chain ends at the instance's metadata, which is slow to fail and does not know the bucket.
        let regions = RegionProviderChain::first_try(self.region.clone().map(Region::new))
            .or_else(EnvironmentVariableRegionProvider::new())
            .or_else(ProfileFileRegionProvider::builder().configure(&providers).build());
        let region = regions.region().await.unwrap_or(Region::from_static(FIRST_GUESS));
        let aws =
            aws_config::defaults(BehaviorVersion::latest()).http_client(client).region(region.clone()).load().await;
        let endpoint = self.endpoint.clone().or(aws.endpoint_url().map(str::to_owned));
        let location = RwLock::new(self.locate(endpoint.as_deref(), region.as_ref())?);
        Ok(Session { keys: self.sources.keys(&aws, &providers.with_region(Some(region))).await, endpoint, location })
    }

    fn locate(&self, endpoint: Option<&str>, region: &str) -> Result<Arc<Location>> {
        let invalid = |cause| Err(Error::new(ErrorKind::Invalid, cause));
        let text = match endpoint.filter(|endpoint| *endpoint != "s3.amazonaws.com") {
            Some(endpoint) => with_scheme(endpoint, self.scheme),
            None => {
                let (fips, china) =
                    (if self.is_fips { "-fips" } else { "" }, if region.starts_with("cn-") { ".cn" } else { "" });
                format!("{}://s3{fips}.{region}.amazonaws.com{china}", self.scheme)
            }
        };
        let is_plain = |url: &Url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@');
        let Some(url) = Url::parse(&text).ok().filter(is_plain) else {
            return invalid(
                "the endpoint is not understood; set fs.s3a.endpoint or AWS_ENDPOINT_URL to https://HOST[:PORT]",
            );
        };
        let (bucket, scheme, host, path) =
            (&self.bucket, url.scheme(), url.authority(), url.path().trim_end_matches('/'));
        if self.sends_a_key && scheme != "https" {
            return invalid("SSE-C would send its key in the clear; use an https endpoint");
        }
        // A certificate's wildcard covers one label, and other services seldom have a name for each bucket.
        let can_be_a_host =
            url.domain().is_some() && !bucket.contains(|it: char| "._".contains(it) || it.is_uppercase());
        let bucket_url = match self.is_path_style.unwrap_or(!host.contains(".amazonaws.com")) || !can_be_a_host {
            true => format!("{scheme}://{host}{path}/{bucket}"),
            false => format!("{scheme}://{bucket}.{host}{path}"),
        };
        Ok(Arc::new(Location { region: region.into(), bucket_url }))
    }
}

#[async_trait]
impl Signer for AwsSigner {
    async fn sign(&self, request: &Request<'_>) -> Result<HttpRequest> {
        let session = self.session.get_or_try_init(|| Box::pin(self.start_session())).await?;
        let location = session.location.read().clone();
        let mut request = request.unsigned(&location.bucket_url)?;
        if let Some(keys) = session.keys.current().await? {
            // The signature covers the header with the body's CRC32C, which spares a SHA-256 of the body.
            let authorizer = AwsAuthorizer::new(&keys, "s3", &location.region).with_sign_payload(false);
            authorizer
                .with_request_payer(self.requester_pays)
                .try_authorize(&mut request, None)
                .map_err(|_| unsendable())?;
        }
        Ok(request)
    }

    fn learns_from(&self, status: http::StatusCode, refusal: &HeaderMap) -> bool {
        let is_a_name = |region: &&str| region.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
        let region = header(refusal, "x-amz-bucket-region").filter(|_| matches!(status.as_u16(), 301 | 307 | 400));
        let Some((session, region)) = self.session.get().zip(region.filter(is_a_name)) else { return false };
        let location = self.locate(session.endpoint.as_deref(), region);
        location.map(|location| *session.location.write() = location).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bucket_url(bucket: &str, properties: &[(&str, &str)]) -> String {
        let mut config = hadoop::Config::default();
        config.set("fs.s3a.endpoint", "s3.amazonaws.com");
        properties.iter().for_each(|(name, value)| config.set(format!("fs.s3a.{name}"), *value));
        let signer = AwsSigner::new(&Settings::new(&config, bucket).unwrap(), false).unwrap();
        signer.locate(signer.endpoint.as_deref(), "eu-west-1").unwrap().bucket_url.clone()
    }

    #[test]
    fn a_bucket_is_in_the_host_name_only_where_that_can_work() {
        assert_eq!(bucket_url("b", &[]), "https://b.s3.eu-west-1.amazonaws.com");
        assert_eq!(bucket_url("a.b", &[]), "https://s3.eu-west-1.amazonaws.com/a.b");
        assert_eq!(bucket_url("b", &[("bucket.b.endpoint", "store.example:9000/")]), "https://store.example:9000/b");
        assert_eq!(
            bucket_url("b", &[("endpoint", "store.example"), ("path.style.access", "false")]),
            "https://b.store.example"
        );
        assert_eq!(
            bucket_url("b", &[("endpoint", "http://127.0.0.1"), ("path.style.access", "false")]),
            "http://127.0.0.1/b"
        );
    }
}
