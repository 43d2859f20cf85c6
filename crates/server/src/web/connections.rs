//! Accepts connections, and bounds their number and their lives, since the backups need the same descriptors.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::access::Access;
use crate::service::PATIENCE_WITH_A_TARGET;

/// Further ones wait in the kernel's queue, where they take no descriptor.
const MOST: usize = 64;
/// For a handshake, and for the head of each request.
const PATIENCE: Duration = Duration::from_secs(10);
/// After this a connection takes no more requests.
const LIFE: Duration = Duration::from_secs(60);
const LAST_REPLY: Duration = PATIENCE_WITH_A_TARGET.saturating_add(PATIENCE);
const LARGEST_HEAD: usize = 64 << 10;

pub(super) async fn serve(listener: &TcpListener, router: Router, access: watch::Receiver<Arc<Access>>) {
    let mut open = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = open.join_next() => {}
            accepted = listener.accept(), if open.len() < MOST => match accepted {
                Ok((socket, _)) => _ = open.spawn(greet(socket, access.borrow().clone(), router.clone())),
                Err(error) => {
                    // Most likely no descriptor is free, until some run ends.
                    tracing::warn!("the status page cannot accept a connection: {error}");
                    sleep(Duration::from_secs(1)).await;
                }
            },
        }
    }
}

async fn greet(socket: TcpStream, access: Arc<Access>, router: Router) {
    let _ = socket.set_nodelay(true);
    let Some(tls) = &access.tls else { return converse(socket, router).await };
    if let Ok(Ok(secured)) = timeout(PATIENCE, tls.accept(socket)).await {
        converse(secured, router).await;
    }
}

/// How it ends is the client's business, and is not logged.
async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(LARGEST_HEAD);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)));
    if timeout(LIFE, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(LAST_REPLY, connection).await;
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::io::{AsyncWriteExt, duplex};
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_client_that_stalls_is_dropped() {
        for (sent, allowed) in [
            ("", PATIENCE),
            ("GET / HTTP/1.1\r\nHo", PATIENCE),
            ("GET /absent HTTP/1.1\r\n\r\n", PATIENCE),
            ("GET /large HTTP/1.1\r\n\r\n", LIFE + LAST_REPLY),
        ] {
            let ((mut client, server), began) = (duplex(4096), Instant::now());
            client.write_all(sent.as_bytes()).await.unwrap();
            converse(server, Router::new().route("/large", get(async || vec![0u8; 1 << 20]))).await;
            assert_eq!(began.elapsed().as_secs(), allowed.as_secs(), "{sent:?}");
        }
    }
}
