//! Sends requests to a storage service: signed, a bounded number at a time, and again after a fault that passes.

use std::convert::Infallible;
use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use hadoop::{Backoff, Config};
use http::HeaderMap;
use object_store::client::HttpRequest;
use reqwest::{ClientBuilder, Response};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::fault::{Fault, Retry};
use super::reply::{header, seconds};
use super::request::{Request, unsendable};
use crate::{Error, ErrorKind, Result, Time};

const REQUESTS_AT_ONCE: usize = 128;
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// In bytes a second. A request with a body is given the time that this takes, too.
const LEAST_RATE: u64 = 32 << 10;
/// A service may say nothing while it copies an object or joins its parts.
const LONGEST_WORK: Duration = Duration::from_secs(900);
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
/// A service that has never answered is more likely misnamed than restarting.
const PATIENCE_AT_FIRST: Duration = Duration::from_secs(3);
const MOST_TRIES_IF_DAMAGED: usize = 3;

/// Knows where a bucket is, and how to be let in.
#[async_trait]
pub(super) trait Signer: Send + Sync {
    async fn sign(&self, request: &Request<'_>) -> Result<HttpRequest>;

    /// Whether a refusal has told it how to do better.
    fn learns_from(&self, _status: http::StatusCode, _refusal: &HeaderMap) -> bool {
        false
    }
}

pub(super) struct Reply {
    pub headers: HeaderMap,
    pub text: String,
    pub was_repeated: bool,
}

pub(super) struct Http {
    client: reqwest::Client,
    pub signer: Box<dyn Signer>,
    slots: Semaphore,
    /// The time that it gave, if any, and this host's then.
    pub first_answer: OnceLock<Option<[Time; 2]>>,
}

/// For connections that are not to a side's own network, such as to this machine's metadata service.
pub(super) fn direct_client(config: &Config) -> Result<ClientBuilder> {
    Ok(reqwest::Client::builder()
        .tls_backend_preconfigured(hadoop::http::public_tls_settings(config)?)
        .user_agent(concat!("howdah/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(20))
        // S3 closes a connection that has been idle for 20 s.
        .pool_idle_timeout(Duration::from_secs(15)))
}

pub(super) fn routed_client(config: &Config, proxy: Option<reqwest::Proxy>) -> Result<reqwest::Client> {
    let builder = hadoop::Dialer::new(config)?.route(direct_client(config)?);
    proxy.into_iter().fold(builder, ClientBuilder::proxy).build().map_err(|it| Error::new(ErrorKind::Invalid, it))
}

pub(super) fn backoff(patience: Duration) -> Backoff {
    Backoff::new(Duration::from_millis(50), Duration::from_secs(5), patience)
}

impl Http {
    pub fn new(client: reqwest::Client, signer: impl Signer + 'static) -> Http {
        Http {
            client,
            signer: Box::new(signer),
            slots: Semaphore::new(REQUESTS_AT_ONCE),
            first_answer: OnceLock::new(),
        }
    }

    /// The body is left to the caller.
    pub async fn open(&self, request: Request<'_>) -> Result<Response> {
        Ok(self.persist(&request, |response| async { Ok(response) }).await?.0)
    }

    pub async fn send(&self, request: Request<'_>) -> Result<Reply> {
        let is_slow = request.is_slow;
        let read = |mut response: Response| async move {
            let text = read_text(&mut response).await?;
            match is_slow && text.contains("<Error>") {
                true => Err(Fault::late(&text)),
                false => Ok((std::mem::take(response.headers_mut()), text)),
            }
        };
        let ((headers, text), was_repeated) = self.persist(&request, read).await?;
        Ok(Reply { headers, text, was_repeated })
    }

    /// Nothing if the object or upload is not there.
    pub async fn send_if_present(&self, request: Request<'_>) -> Result<Option<Reply>> {
        match self.send(request).await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Also returns whether it took more than one try.
    async fn persist<T, F>(&self, request: &Request<'_>, read: impl Fn(Response) -> F) -> Result<(T, bool)>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let patience = if self.first_answer.get().is_some() { PATIENCE } else { PATIENCE_AT_FIRST };
        let mut backoff = backoff(patience);
        let mut tries = 0;
        loop {
            tries += 1;
            let slot = self.slots.acquire().await;
            let fault = match self.try_once(request).await {
                Ok(response) => match read(response).await {
                    Ok(outcome) => return Ok((outcome, tries > 1)),
                    Err(fault) => fault,
                },
                Err(fault) => fault,
            };
            drop(slot);
            let is_worth_it = match fault.retry {
                Retry::Never => false,
                Retry::AFewTimes => tries < MOST_TRIES_IF_DAMAGED,
                Retry::Patiently => backoff.wait().await,
            };
            if !is_worth_it {
                return Err(fault.error);
            }
            tracing::debug!("{} {:?} is tried again: {}", request.method, request.key, fault.error);
        }
    }

    async fn try_once(&self, request: &Request<'_>) -> Result<Response, Fault> {
        let (signed, _) = self.signer.sign(request).await?.into_parts();
        let mut outgoing =
            reqwest::Request::new(signed.method, signed.uri.to_string().parse().map_err(|_| unsendable())?);
        *outgoing.headers_mut() = signed.headers;
        *outgoing.body_mut() = match request.body {
            [] => None,
            [only] => Some(only.clone().into()),
            chunks => {
                let chunks: Vec<_> = chunks.iter().cloned().map(Ok::<_, Infallible>).collect();
                Some(reqwest::Body::wrap_stream(futures_util::stream::iter(chunks)))
            }
        };
        let server = signed.uri.authority().map_or("", |it| it.as_str());
        let limit = if request.is_slow { LONGEST_WORK } else { LONGEST_SILENCE };
        let limit = limit + Duration::from_secs(request.length() / LEAST_RATE);
        let response =
            timeout(limit, self.client.execute(outgoing)).await.map_err(|_| Fault::silence(server, limit))?;
        let mut response = response.map_err(|error| Fault::transport(server, error))?;
        self.first_answer.get_or_init(|| {
            let date = seconds(header(response.headers(), "date")?).ok()?;
            Some([Time::from_seconds(date), Time::now()])
        });
        if response.status().is_success() {
            return Ok(response);
        }
        let text = read_text(&mut response).await?;
        let fault = Fault::refusal(response.status(), response.headers(), &text);
        Err(if self.signer.learns_from(response.status(), response.headers()) {
            Fault { retry: Retry::AFewTimes, ..fault }
        } else {
            fault
        })
    }
}

pub(super) async fn next_chunk(response: &mut Response) -> Result<Option<Bytes>, Fault> {
    match timeout(LONGEST_SILENCE, response.chunk()).await {
        Ok(chunk) => chunk.map_err(|error| Fault::transport(response.url().authority(), error)),
        Err(_) => Err(Fault::silence(response.url().authority(), LONGEST_SILENCE)),
    }
}

pub(super) async fn read_text(response: &mut Response) -> Result<String, Fault> {
    /// Far more than a page of the longest keys.
    const LONGEST: usize = 64 << 20;
    let mut bytes = Vec::new();
    while let Some(chunk) = next_chunk(response).await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > LONGEST {
            return Err(super::reply::malformed("an end").into());
        }
    }
    String::from_utf8(bytes).map_err(|_| super::reply::malformed("text in UTF-8").into())
}
