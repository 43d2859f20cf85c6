//! Requests to Hadoop's web servers, logged in by name, by SPNEGO or by a delegation token.

mod key_store;
mod spnego;
mod trust;

use std::collections::HashMap;
use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, COOKIE, HeaderName, HeaderValue, SET_COOKIE, WWW_AUTHENTICATE};
use reqwest::{ClientBuilder, Request, Response, StatusCode, Url, redirect};
use tokio::sync::Mutex;

pub use self::key_store::server_tls_settings;
pub use self::spnego::{Admitted, Spnego};
pub use self::trust::public_tls_settings;
use crate::kerberos::{Login, Target};
use crate::{Address, Config, ConfigError, Dialer, Identity, KerberosError, Token};

const TOKEN_HEADER: HeaderName = HeaderName::from_static("x-hadoop-delegation-token");
const SESSION_COOKIE: &str = "hadoop.auth=";
const NEGOTIATE: &str = "Negotiate ";

/// No variant names a URL, whose query may hold a secret. The caller says which server it was.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unreachable(String),

    #[error("its certificate is not trusted ({cause}); {advice}")]
    Untrusted { cause: String, advice: String },

    #[error(transparent)]
    Kerberos(#[from] KerberosError),

    #[error("it did not prove by Kerberos who it is, though the cluster is secure; have it authenticate by Kerberos")]
    Unproven,
}

/// Clones share their connections and sessions.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    identity: Identity,
    /// What to do about a certificate that is not trusted.
    trust_advice: Arc<str>,
    /// For each `host:port`, the cookie that spares further SPNEGO.
    sessions: Arc<Mutex<HashMap<String, HeaderValue>>>,
}

impl Client {
    /// `timeout` limits connecting, and each silence afterwards. Redirects are left to the caller.
    pub fn new(identity: &Identity, config: &Config, timeout: Duration) -> Result<Client, ConfigError> {
        Client::build(reqwest::Client::builder().read_timeout(timeout), identity, config, timeout)
    }

    /// Leaves silences to the caller, because the library would count the whole of an upload as one.
    pub fn for_streams(identity: &Identity, config: &Config, connect_timeout: Duration) -> Result<Client, ConfigError> {
        Client::build(reqwest::Client::builder(), identity, config, connect_timeout)
    }

    fn build(
        builder: ClientBuilder,
        identity: &Identity,
        config: &Config,
        connect_timeout: Duration,
    ) -> Result<Client, ConfigError> {
        let (tls, trust_advice) = trust::tls_settings(config)?;
        let http = Dialer::new(config)?
            .route(builder.no_proxy())
            .tls_backend_preconfigured(tls)
            .redirect(redirect::Policy::none())
            .connect_timeout(connect_timeout)
            .build()
            .map_err(|error| ConfigError::Tls { problem: root_cause(&error) })?;
        Ok(Client { http, identity: identity.clone(), trust_advice: trust_advice.into(), sessions: Arc::default() })
    }

    /// The identity's token for the first of these services or servers that has one, as a URL's `delegation` takes it.
    pub async fn url_token(&self, services: &[String], servers: &[Address], dialer: &Dialer) -> Option<String> {
        let wallet = self.identity.tokens();
        let mut token = services.iter().find_map(|service| wallet.for_service(service));
        for server in servers {
            if token.is_none() {
                token = wallet.for_address(server, dialer).await;
            }
        }
        token.as_ref().map(Token::to_url_string)
    }

    /// Sends a request as this client's identity, or as the owner of `token`. Any status counts as an answer.
    pub async fn send(&self, mut request: Request, token: Option<&Token>) -> Result<Response, Error> {
        if let Some(token) = token {
            request.headers_mut().insert(TOKEN_HEADER, secret(token.to_url_string()));
            return self.execute(request).await;
        }
        if let Some(user) = self.identity.proxy_user() {
            request.url_mut().query_pairs_mut().append_pair("doAs", user);
        }
        let Some(login) = self.identity.kerberos() else {
            request.url_mut().query_pairs_mut().append_pair("user.name", self.identity.claimed_user());
            return self.execute(request).await;
        };
        let session = self.sessions.lock().await.get(request.url().authority()).cloned();
        if let (Some(session), Some(mut request)) = (session, request.try_clone()) {
            request.headers_mut().insert(COOKIE, session);
            let response = self.execute(request).await?;
            // Hadoop answers either to a session that has ended.
            if !matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
                return Ok(response);
            }
        }
        self.negotiate(request, login).await
    }

    /// Like Hadoop's own client, this sends the Kerberos message itself, with no list of other mechanisms around it.
    async fn negotiate(&self, mut request: Request, login: &Login) -> Result<Response, Error> {
        let server = request.url().authority().to_owned();
        let (mut context, ticket) = login.initiate(web_principal(request.url())).await?;
        request.headers_mut().insert(AUTHORIZATION, secret(format!("{NEGOTIATE}{}", BASE64_STANDARD.encode(ticket))));
        let response = self.execute(request).await?;

        let values = |name| response.headers().get_all(name).iter().filter_map(|value| value.to_str().ok());
        let proof = values(WWW_AUTHENTICATE).find_map(|it| BASE64_STANDARD.decode(it.strip_prefix(NEGOTIATE)?).ok());
        if proof.is_none_or(|proof| context.establish(&proof).is_err()) {
            let is_failure = response.status().is_client_error() || response.status().is_server_error();
            return if is_failure { Ok(response) } else { Err(Error::Unproven) };
        }
        let mut cookies = values(SET_COOKIE).filter_map(|cookie| cookie.split(';').next());
        if let Some(cookie) = cookies.rfind(|cookie| cookie.starts_with(SESSION_COOKIE)).map(str::to_owned) {
            self.sessions.lock().await.insert(server, secret(cookie));
        }
        Ok(response)
    }

    /// Sends a request as it is, with no login.
    pub async fn execute(&self, request: Request) -> Result<Response, Error> {
        self.http.execute(request).await.map_err(|error| match Error::from(error) {
            Error::Untrusted { cause, advice } if advice == trust::ADVICE => {
                Error::Untrusted { cause, advice: self.trust_advice.to_string() }
            }
            other => other,
        })
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Error {
        match root_cause(&error.without_url()) {
            cause if cause.contains("not valid for name") => {
                Error::Untrusted { cause, advice: "write the host as the certificate's alternative names do".into() }
            }
            cause if cause.contains("peer certificate") => Error::Untrusted { cause, advice: trust::ADVICE.into() },
            cause => Error::Unreachable(cause),
        }
    }
}

pub fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    Dialer::explain(causes.last().map_or_else(|| error.to_string(), ToString::to_string))
}

fn web_principal(url: &Url) -> Target {
    Target { service: "HTTP".into(), host: url.host_str().unwrap_or_default().into(), realm: None }
}

/// A header that `Debug` does not show.
fn secret(text: String) -> HeaderValue {
    let mut value = HeaderValue::try_from(text).expect("base64, or part of a header that was received");
    value.set_sensitive(true);
    value
}
