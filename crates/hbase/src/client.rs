//! One cluster: where its master and `hbase:meta` are, and how long to keep trying.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hadoop::{Address, Backoff, Config, ConfigError, Dialer, Identity};
use parking_lot::Mutex;
use prost::Message;

use crate::messages::{ServerNode, Word};
use crate::rpc::Pool;
use crate::settings::Settings;
use crate::{Error, Location, Result, Service, zookeeper};

const WORTH_A_WARNING: Duration = Duration::from_secs(20);

/// Cheap to clone. Nothing is sent until it is used.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    pool: Pool,
    /// By [`Post`].
    holders: Mutex<[Option<Address>; 2]>,
    /// Whether one of HBase's own servers has.
    has_answered: AtomicBool,
}

/// What ZooKeeper names a server for.
#[derive(Clone, Copy)]
pub(crate) enum Post {
    Master,
    Meta,
}

/// The tries at one thing.
pub(crate) struct Tries {
    client: Client,
    outage: Backoff,
    first_contact: Backoff,
    /// When the first failed, until someone has been warned.
    began: Option<Option<Instant>>,
}

impl Client {
    /// `config` is from [`crate::configure`].
    pub fn new(location: &Location, config: &Config, identity: Identity) -> Result<Client, ConfigError> {
        let pool = Pool::new(Settings::new(location, config)?, Dialer::new(config)?, identity);
        Ok(Client(Arc::new(Shared { pool, holders: Mutex::default(), has_answered: false.into() })))
    }

    /// It is the same for as long as the cluster keeps its root directory.
    pub async fn cluster_id(&self) -> Result<String> {
        Ok(self.persist(|| self.node::<Word>("hbaseid")).await?.word)
    }

    /// One try, at one server. `cells` and the second part of the reply are cell blocks.
    pub async fn call<T: Message + Default>(
        &self,
        server: (&Address, Service),
        method: &str,
        request: &impl Message,
        cells: &[u8],
    ) -> Result<(T, Bytes)> {
        let reply = self.0.pool.call(server, method, request, cells).await;
        self.0.has_answered.fetch_or(!matches!(reply, Err(Error::Unavailable(_))), Relaxed);
        reply
    }

    /// It goes to whichever master is active, and may be repeated.
    pub(crate) async fn call_master<T: Message + Default>(&self, method: &str, request: &impl Message) -> Result<T> {
        self.persist(|| async {
            let reply = self.call((&self.holder(Post::Master).await?, Service::Master), method, request, &[]).await;
            reply.map(|(reply, _)| reply).inspect_err(|error| self.doubt(Post::Master, error))
        })
        .await
    }

    pub(crate) async fn holder(&self, post: Post) -> Result<Address> {
        if let Some(address) = self.0.holders.lock()[post as usize].clone() {
            return Ok(address);
        }
        let ServerNode { server } = self.node(["master", "meta-region-server"][post as usize]).await?;
        let address = Address { host: server.host, port: server.port as u16 };
        self.0.holders.lock()[post as usize] = Some(address.clone());
        Ok(address)
    }

    pub(crate) fn doubt(&self, post: Post, error: &Error) {
        self.0.holders.lock()[post as usize].take_if(|_| error.doubts_the_place());
    }

    async fn node<T: Message + Default>(&self, name: &str) -> Result<T> {
        let Pool { settings, dialer, .. } = &self.0.pool;
        zookeeper::read(&settings.quorum, dialer, &format!("{}/{name}", settings.znode)).await
    }

    pub(crate) fn tries(&self) -> Tries {
        let Settings { outage, first_contact, .. } = &self.0.pool.settings;
        Tries { client: self.clone(), outage: outage.clone(), first_contact: first_contact.clone(), began: None }
    }

    pub(crate) async fn persist<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        let mut tries = self.tries();
        loop {
            match attempt().await {
                Err(error) => tries.pause_after(error).await?,
                done => return done,
            }
        }
    }
}

impl Tries {
    /// Gives the error back if there is to be no other try.
    pub async fn pause_after(&mut self, error: Error) -> Result<()> {
        let backoff = if self.client.0.has_answered.load(Relaxed) { &mut self.outage } else { &mut self.first_contact };
        if !error.is_passing() || !backoff.wait().await {
            return Err(error);
        }
        let began = self.began.get_or_insert_with(|| Some(Instant::now()));
        match began.take_if(|began| began.elapsed() > WORTH_A_WARNING) {
            Some(_) => tracing::warn!("still trying: {error}"),
            None => tracing::debug!("trying again: {error}"),
        }
        Ok(())
    }
}
