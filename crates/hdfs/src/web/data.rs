//! Calls that a NameNode hands on to a DataNode, and that a gateway answers itself.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use hadoop::{Address, rpc};
use parking_lot::Mutex;
use reqwest::{Request, Url};

use super::call::{Call, Reply};
use super::refusal::{Fault, is_login, of_data};
use super::service::Service;
use super::{Client, PREFIX};
use crate::{Error, Result};

const SUSPECTED_FOR: Duration = Duration::from_secs(120);

/// Hosts of DataNodes that have not answered. A NameNode goes on offering a dead one for ten minutes.
#[derive(Default)]
pub(super) struct Suspects(Mutex<HashMap<String, Instant>>);

impl Suspects {
    fn hosts(&self) -> Option<String> {
        let mut hosts = self.0.lock();
        hosts.retain(|_, since| since.elapsed() < SUSPECTED_FOR);
        hosts.keys().cloned().reduce(|all, host| format!("{all},{host}"))
    }
}

pub(super) fn address_of(url: &Url) -> Address {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).into();
    Address { host, port: url.port_or_known_default().unwrap_or_default() }
}

impl Service {
    /// Follows a NameNode's redirect. The URL holds all the credentials that the DataNode gets.
    pub async fn follow(&self, url: Url, call: &Call) -> Result<Reply> {
        let (node, request) = (address_of(&url), self.onward(url, call)?);
        let exchange = async {
            let response = self.in_time(call.extra_time, &node, self.http.execute(request)).await?;
            self.receive(response, call, &node).await
        };
        exchange.await.map_err(|fault| self.blame(&node, fault))
    }

    pub fn onward(&self, url: Url, call: &Call) -> Result<Request> {
        if url.scheme() != "https" && url.scheme() != self.endpoint.dialect.transport() {
            let problem = "the NameNode redirects to it without TLS, which would expose the data and the login; set \
                           dfs.http.policy to HTTPS_ONLY there, or write webhdfs://";
            return Err(rpc::Error::Protocol { address: address_of(&url), problem: problem.into() }.into());
        }
        Ok(Request::new(call.method.clone(), url))
    }

    /// The error for a fault of the server that has, or takes, a file's bytes.
    pub fn blame(&self, node: &Address, fault: Fault) -> Error {
        match fault {
            Fault::Lost(cause) => {
                self.suspects.0.lock().insert(node.host.clone(), Instant::now());
                Error::DataNodes(format!("the transfer with {node} failed: {cause}"))
            }
            Fault::Standby => Error::DataNodes(format!("{node} found no active NameNode")),
            // The token may have ended since the NameNode took it.
            Fault::Final(error) if is_login(&error) && error.to_string().contains("token") => {
                Error::DataNodes(error.to_string())
            }
            Fault::Busy(error) | Fault::Final(error) => of_data(error),
        }
    }
}

impl Client {
    /// The reply of whichever server has the bytes.
    pub(super) async fn fetch(&self, make: impl Fn() -> Call) -> Result<Reply> {
        match self.direct(make).await? {
            (call, Reply::Redirect(url)) => self.0.service.follow(url, &call).await,
            (_, reply) => Ok(reply),
        }
    }

    /// The first server's reply, which from a NameNode is a redirect.
    pub(super) async fn direct(&self, make: impl Fn() -> Call) -> Result<(Call, Reply)> {
        let (mut excluded, mut refused_token) = (self.0.service.suspects.hosts(), None);
        loop {
            let token = self.datanode_token(refused_token.as_ref()).await?;
            let call = Call { token, ..make().with_any("excludedatanodes", excluded.as_ref()) };
            match self.0.service.send(&call).await.map_err(of_data) {
                Err(error) if is_login(&error) && call.token.is_some() && refused_token.is_none() => {
                    refused_token = call.token
                }
                // There may be no others.
                Err(Error::DataNodes(_)) if excluded.take().is_some() => {}
                Ok(Reply::Redirect(mut url)) => {
                    // Some releases lose a semicolon in it, or change how accents are composed.
                    if url.path().starts_with(PREFIX) {
                        url.set_path(&call.path);
                    }
                    return Ok((call, Reply::Redirect(url)));
                }
                reply => return Ok((call, reply?)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use hadoop::{Config, Identity};

    use super::super::{Dialect, get};
    use super::*;

    #[test]
    fn a_redirect_from_tls_to_plain_http_is_not_followed() {
        let service = Service::new(Dialect::SecureWebHdfs, "nn", &Config::default(), &Identity::simple("me")).unwrap();
        let onward = |url: &str| service.onward(url.parse().unwrap(), &get("OPEN", "/f"));
        assert!(onward("https://dn:1/f?delegation=secret").is_ok_and(|request| request.headers().is_empty()));
        let refusal = onward("http://dn:1/f?delegation=secret").unwrap_err().to_string();
        assert!(refusal.contains("without TLS") && !refusal.contains("secret"), "{refusal}");
    }
}
