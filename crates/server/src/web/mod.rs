//! The status page, the API under it and the metrics. Nothing here changes a job.

mod access;
mod connections;
mod metrics;
mod routes;
mod secret_file;
mod settings;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;

use store::Result;
use tokio::net::TcpListener;
use tokio::sync::watch;

use self::access::Access;
pub use self::settings::{Settings, address};
pub use self::tls::acceptor;
use crate::service::Service;

pub struct Web {
    listener: TcpListener,
    /// As the settings have it, where the port may be 0.
    asked: SocketAddr,
    bound: SocketAddr,
    access: watch::Sender<Arc<Access>>,
}

impl Web {
    pub async fn bind(settings: &Settings) -> Result<Web> {
        let (asked, access) = settings.load()?;
        let refused = |error| settings.bad_address(format_args!("{error}; choose another address or port"));
        let listener = TcpListener::bind(asked).await.map_err(refused)?;
        let bound = listener.local_addr().map_err(refused)?;
        warn_if_exposed(bound, &access);
        Ok(Web { listener, asked, bound, access: watch::Sender::new(access.into()) })
    }

    /// With no slash at its end.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.access.borrow().tls.is_some() { "https" } else { "http" }, self.bound)
    }

    /// Takes the new token and certificate, or else neither.
    pub fn reload(&self, settings: &Settings) -> Result<()> {
        let (asked, access) = settings.load()?;
        if asked != self.asked {
            let cause = format!("the service listens on {}; restart it to change that", self.bound);
            return Err(settings.bad_address(cause));
        }
        warn_if_exposed(self.bound, &access);
        self.access.send_replace(access.into());
        Ok(())
    }

    /// Runs until it is dropped, which also ends its connections.
    pub async fn serve(&self, service: Service) {
        let router = routes::router(service, self.access.subscribe());
        connections::serve(&self.listener, router, self.access.subscribe()).await;
    }
}

fn warn_if_exposed(address: SocketAddr, access: &Access) {
    if access.tls.is_none() && !access::is_loopback(address.ip()) {
        tracing::warn!("the token for {address} crosses the network in the clear; set tls_certificate and tls_key");
    }
}
