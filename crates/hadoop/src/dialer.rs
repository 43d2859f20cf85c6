//! Opens TCP connections for one side of a copy.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use crate::{Config, ConfigError};

#[derive(Clone, Debug)]
pub struct Dialer {
    timeout: Duration,
}

impl Dialer {
    pub fn new(config: &Config) -> Result<Dialer, ConfigError> {
        Ok(Dialer { timeout: config.timeout("ipc.client.connect.timeout", Duration::from_secs(20))? })
    }

    /// Tries each of the host's addresses in turn. The error leaves naming the host to the caller.
    pub async fn connect(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let mut failure = io::Error::new(io::ErrorKind::NotFound, "the host name has no address");
        for address in self.resolve(host, port).await? {
            match self.in_time("no answer", TcpStream::connect(address)).await {
                Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// An IP literal is answered on the spot; only a name goes to the blocking pool.
    pub(crate) async fn resolve(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        Ok(self.in_time("the host name was not resolved", lookup_host((host, port))).await?.collect())
    }

    async fn in_time<T>(&self, otherwise: &str, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let late = |_| io::Error::new(io::ErrorKind::TimedOut, format!("{otherwise} within {:?}", self.timeout));
        timeout(self.timeout, step).await.map_err(late)?
    }
}
