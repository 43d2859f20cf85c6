//! HDFS over HTTP: WebHDFS from a NameNode or an HttpFS gateway, and the hftp of older releases.
//!
//! HTTP has no checksum of its own, so what is read or written is checked against the cluster's checksum of the file.

mod attributes;
mod call;
mod data;
mod endpoint;
pub mod hftp;
mod json;
mod lineage;
mod namespace;
mod outflow;
mod patience;
mod read;
mod refusal;
mod rename;
mod service;
mod snapshots;
mod tokens;
mod transfer;
mod upload;
mod write;
mod writers;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use endpoint::Dialect;
use hadoop::{Config, ConfigError, Identity};
pub use read::{Coverage, WebFile};
use reqwest::Method;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
pub use write::{Layout, NewFile};

use self::call::Call;
use self::service::Service;
use crate::Result;
use crate::settings::Settings;

const PREFIX: &str = "/webhdfs/v1";

/// A WebHDFS client. Clones share their connections. Paths are absolute.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    service: Service,
    settings: Settings,
    is_namenode: OnceCell<bool>,
    lacks_pages: AtomicBool,
    trash: OnceCell<bool>,
    /// Under Kerberos, the token that DataNodes are shown.
    own_token: tokio::sync::Mutex<Option<Arc<str>>>,
    lineage: lineage::Lineage,
    writing: write::Writing,
    uploads: upload::Uploads,
}

impl Client {
    /// `authority` is a nameservice, `HOST` or `HOST:PORT`. Connects on first use.
    pub fn new(dialect: Dialect, authority: &str, config: &Config, identity: &Identity) -> Result<Client, ConfigError> {
        Ok(Client(Arc::new(Shared {
            service: Service::new(dialect, authority, config, identity)?,
            settings: Settings::new(config)?,
            is_namenode: OnceCell::new_with((dialect == Dialect::HttpFs).then_some(false)),
            lacks_pages: AtomicBool::new(false),
            trash: OnceCell::new(),
            own_token: Default::default(),
            lineage: Default::default(),
            writing: Default::default(),
            uploads: Default::default(),
        })))
    }

    /// In order.
    pub fn servers(&self) -> Vec<String> {
        self.0.service.endpoint.shown()
    }

    /// Whether the server is a NameNode of Hadoop 2 or later. Anything else is treated as a gateway, which is safe.
    ///
    /// Only such a NameNode knows this parameter. The others answer with a redirect, which changes nothing.
    async fn is_namenode(&self) -> Result<bool> {
        let ask = || async {
            match self.0.service.send(&put("CREATE", "/").with("renameoptions", "probe")).await {
                Err(error) if refusal::is_remote(&error) => Ok(error.says("\"renameoptions\"")),
                reply => reply.map(|_| false),
            }
        };
        self.0.is_namenode.get_or_try_init(ask).await.copied()
    }

    async fn ask<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        self.0.service.send(&call).await?.json()
    }

    /// A call whose reply says nothing.
    async fn tell(&self, call: &Call) -> Result<()> {
        self.0.service.send(call).await?.content().map(drop)
    }
}

fn operation(method: Method, name: &str, path: &str) -> Call {
    Call::new(method, PREFIX, path).with("op", name)
}

fn get(name: &str, path: &str) -> Call {
    operation(Method::GET, name, path)
}

fn put(name: &str, path: &str) -> Call {
    operation(Method::PUT, name, path)
}

fn post(name: &str, path: &str) -> Call {
    operation(Method::POST, name, path)
}

fn parent(path: &str) -> &str {
    &path[..path.rfind('/').unwrap_or(0).max(1)]
}

fn child(directory: &str, name: &str) -> String {
    format!("{}/{name}", directory.trim_end_matches('/'))
}
