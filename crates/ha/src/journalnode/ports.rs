//! The JournalNode's web ports: TLS, and the limits on their connections.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hadoop::http::server_tls_settings;
use hadoop::{Address, Config};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use reqwest::Url;
use store::Result;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::own_address;
use crate::{failed, listen};

/// With those of the RPC port they stay under the usual limit on descriptors, which the journals need too.
const MOST_CONNECTIONS: usize = 100;
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Ports {
    listeners: Vec<(TcpListener, Option<TlsAcceptor>)>,
    /// What NameNodes are told: the plain port, unless there is none.
    pub url: Url,
}

impl Ports {
    pub fn bind(config: &Config) -> Result<Ports> {
        let schemes =
            config.read("dfs.http.policy", "HTTP_ONLY, HTTPS_ONLY or HTTP_AND_HTTPS", |policy| {
                match &*policy.to_uppercase() {
                    "HTTP_ONLY" => Some(&["http"][..]),
                    "HTTPS_ONLY" => Some(&["https"][..]),
                    "HTTP_AND_HTTPS" => Some(&["http", "https"][..]),
                    _ => None,
                }
            })?;
        let (mut listeners, mut urls) = (Vec::new(), Vec::new());
        for &scheme in schemes.unwrap_or(&["http"]) {
            let is_https = scheme == "https";
            let (named, bound) = own_address(config, scheme, 8480 + u16::from(is_https))?;
            let listener = listen(&bound, &format!("dfs.journalnode.{scheme}-address"))?;
            let listener =
                listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener)).map_err(failed)?;
            let port = listener.local_addr().map_err(failed)?.port();
            urls.push(metadata::web_url(is_https, &Address { port, ..named }).map_err(failed)?);
            listeners.push((
                listener,
                is_https.then(|| server_tls_settings(config)).transpose()?.map(|it| Arc::new(it).into()),
            ));
        }
        Ok(Ports { listeners, url: urls.swap_remove(0) })
    }

    pub fn serve(self, router: Router) {
        self.listeners.into_iter().for_each(|(listener, tls)| _ = tokio::spawn(accept(listener, tls, router.clone())));
    }
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let mut by_host = HashMap::<_, Arc<()>>::new();
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((socket, client)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        by_host.retain(|_, share| Arc::strong_count(share) > 1);
        let share = by_host.entry(client.ip()).or_default().clone();
        if Arc::strong_count(&share) > MOST_CONNECTIONS / 4 {
            continue;
        }
        let (tls, router, _) = (tls.clone(), router.clone(), socket.set_nodelay(true));
        // Or a reader that has vanished in the middle of a segment would keep its place.
        let _ = socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(20 * PATIENCE));
        tokio::spawn(async move {
            let _held = (place, share);
            let Some(tls) = tls else { return converse(socket, router).await };
            if let Ok(Ok(secured)) = timeout(PATIENCE, tls.accept(socket)).await {
                converse(secured, router).await;
            }
        });
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let mut builder = http1::Builder::new();
    builder.max_buf_size(128 << 10);
    // Hadoop's client looks some headers up by their exact spelling.
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).title_case_headers(true);
    let _ = builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await;
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_head_over_the_limit_is_refused() {
        for (length, status) in [(100 << 10, b"HTTP/1.1 404"), (300 << 10, b"HTTP/1.1 431")] {
            let ((mut client, served), mut answer) = (tokio::io::duplex(1 << 20), [0; 12]);
            let head = format!("GET / HTTP/1.1\r\nConnection: close\r\nLong: {}\r\n\r\n", "x".repeat(length));
            client.write_all(head.as_bytes()).await.unwrap();
            converse(served, Router::new()).await;
            client.read_exact(&mut answer).await.unwrap();
            assert_eq!(&answer, status);
        }
    }
}
