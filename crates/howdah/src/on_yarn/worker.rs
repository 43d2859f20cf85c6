//! A worker's container: it opens each side's stores, and does what its master asks.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use copy::Bandwidth;
use copy::spread::Kit;
use crew::{FULL_LOAD, Post, Trade, Worker, Workshop};
use store::{Atlas, Result, Root, Store};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use super::bulletin::Caller;
use super::cabin::Cabin;
use super::passes::Notice;
use crate::exit::{invalid, system};
use crate::jobs::{Job, JobsFile};
use crate::log;

/// A worker that is held to a low rate takes about a second's work at once, and leaves the rest to others.
const LEAST_CAPACITY: u64 = 16;

struct Shop {
    cabin: &'static Cabin,
    kit: Kit,
}

struct Stores {
    cabin: &'static Cabin,
    side: usize,
    opened: Mutex<HashMap<Root, Arc<dyn Store>>>,
}

pub fn own_host() -> String {
    std::env::var("NM_HOST").unwrap_or("localhost".into())
}

pub async fn run(cabin: &'static Cabin, name: String, master: (&str, u16)) -> Result<()> {
    let (atlas, rate) = (|side| Arc::new(Stores { cabin, side, opened: Mutex::default() }), cabin.papers.worker_rate);
    let kit =
        Kit { source: atlas(0), target: atlas(1), bandwidth: Bandwidth::new(rate), unpack_test: distcp::unpack_test };
    let capacity = rate.map_or(FULL_LOAD, |rate| (rate.get() >> 20).clamp(LEAST_CAPACITY, FULL_LOAD.into()) as u32);
    let worker =
        Worker { name, host: own_host(), capacity, workshop: Arc::new(Shop { cabin, kit }), log: log::copies() };
    let worked = async {
        let mut channel = cabin.papers.key.connect(TcpStream::connect(master).await?).await?;
        channel.send(&Caller::Worker).await?;
        worker.work(channel).await
    };
    worked.await.map_err(|error| system(error).at(format_args!("the master at {}:{}", master.0, master.1)))
}

#[async_trait]
impl Workshop for Shop {
    async fn set_up(&self, trade: &str, briefing: &[u8], post: Post) -> Result<Arc<dyn Trade>> {
        let (kit, sides) = (&self.kit, self.cabin.sides());
        match trade {
            copy::spread::TRADE => copy::spread::set_up(briefing, post, kit).await,
            repository::share::TRADE => repository::share::set_up(briefing, post, kit, &sides[1].access()?).await,
            backup::tables::spread::TRADE => {
                backup::tables::spread::set_up(briefing, post, kit, &sides[1].access()?).await
            }
            hbase_archive::spread::TRADE => {
                let named = JobsFile::default().with(Job::default())?;
                let tables =
                    |url: &str, is_target| named.table(crate::hbase::location(url)?, &sides[usize::from(is_target)]);
                hbase_archive::spread::set_up(briefing, post, kit, &tables).await
            }
            _ => Err(invalid(format!("a worker cannot {trade}; please report this bug"))),
        }
    }

    fn heed(&self, notice: &[u8]) {
        for (tokens, side) in crew::decode::<Notice>(notice).unwrap_or_default().iter().zip(&self.cabin.papers.sides) {
            if let Some(Err(error)) = tokens.as_ref().map(|tokens| side.replace_tokens(tokens)) {
                tracing::warn!("a worker cannot keep its new delegation tokens: {error}");
            }
        }
    }
}

#[async_trait]
impl Atlas for Stores {
    async fn open(&self, root: &Root) -> Result<Arc<dyn Store>> {
        let mut opened = self.opened.lock().await;
        if let Some(store) = opened.get(root) {
            return Ok(store.clone());
        }
        // A restore reads from the target's cluster if that has the point too.
        let sides = &self.cabin.papers.sides;
        let has_it = |side: &usize| sides[*side].is_of_hbase || sides[*side].stores.contains_key(&root.address);
        let side = [self.side, 1 - self.side].into_iter().find(has_it).unwrap_or(self.side);
        let store = self.cabin.sides()[side].resolve_tree(root.url.as_ref()).await?.store;
        Ok(opened.entry(root.clone()).or_insert(store).clone())
    }
}
