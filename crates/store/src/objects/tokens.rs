//! The connections over which `object_store` fetches tokens for Azure and Google.

use std::time::Duration;

use async_trait::async_trait;
use hadoop::Config;
use object_store::client::{HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService};
use object_store::{ClientOptions, RetryConfig};

use super::http::direct_client;
use crate::{Error, ErrorKind, Result};

const LONGEST_WAIT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub(super) struct TokenConnector {
    routed: reqwest::Client,
    direct: reqwest::Client,
}

impl TokenConnector {
    pub fn new(config: &Config, routed: reqwest::Client) -> Result<TokenConnector> {
        let direct = direct_client(config)?.no_proxy().connect_timeout(Duration::from_secs(2)).build();
        Ok(TokenConnector { routed, direct: direct.map_err(|error| Error::new(ErrorKind::Invalid, error))? })
    }
}

impl HttpConnector for TokenConnector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for TokenConnector {
    /// Only the metadata service speaks plain HTTP. Through a relay, it would give another machine's identity.
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let client = if request.uri().scheme_str() == Some("http") { &self.direct } else { &self.routed };
        let late = |late| HttpError::new(object_store::client::HttpErrorKind::Timeout, late);
        tokio::time::timeout(LONGEST_WAIT, client.call(request)).await.map_err(late)?
    }
}

pub(super) fn retries() -> RetryConfig {
    RetryConfig { max_retries: 4, retry_timeout: LONGEST_WAIT, ..RetryConfig::default() }
}

pub(super) fn no_credentials(error: object_store::Error, advice: &str) -> Error {
    Error::new(ErrorKind::Unreachable, format!("no credentials: {error}; {advice}"))
}
