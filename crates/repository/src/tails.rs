//! What a source has logged since a point: small numbered records, each of which costs one request.
//!
//! A later point takes them in. They are removed once two have, so that none goes from under a reader who has just
//! listed the points.

use std::collections::BTreeSet;
use std::sync::Arc;

use store::{ErrorKind, Result};

use crate::ids::{Lane, Run};
use crate::vault::Vault;
use crate::{Repository, runs};

const TAILS: &str = "tails";

#[derive(Clone)]
pub struct Tail {
    vault: Arc<Vault>,
    point: Run,
    /// Its records are numbered from one to this.
    pub length: u64,
}

impl Repository {
    pub async fn tail(&self, point: Run) -> Result<Tail> {
        let names = self.vault.names(&format!("{TAILS}/{point}")).await?;
        let length = names.iter().filter_map(|name| name.parse().ok()).max().unwrap_or(0);
        Ok(Tail { vault: self.vault.clone(), point, length })
    }

    /// Whether the run has made its point, or will never make one. It costs one request.
    pub async fn has_ended(&self, run: Run) -> Result<bool> {
        runs::has_outcome(&self.vault, run).await
    }

    /// Removes those that later points have taken in, and those of points that are gone. Without a lane, in all.
    pub async fn clear_tails(&self, lane: Option<Lane>) -> Result<()> {
        let mut tails = self.vault.directories(TAILS, Run::parse).await?;
        tails.retain(|point| lane.is_none_or(|lane| point.lane == lane));
        for lane in BTreeSet::from_iter(tails.iter().map(|point| point.lane)) {
            let points = self.points_in(lane).await?;
            for tail in tails.iter().filter(|tail| tail.lane == lane) {
                let later = points.iter().filter(|it| it.run > *tail).filter_map(|it| it.record.as_ref().ok()?.absorbs);
                if later.filter(|from| *from <= tail.number).count() >= 2 || points.iter().all(|it| it.run != *tail) {
                    self.vault.remove_directory(&format!("{TAILS}/{tail}")).await?;
                }
            }
        }
        Ok(())
    }
}

impl Tail {
    pub fn url(&self, number: u64) -> String {
        self.vault.url(&self.name(number))
    }

    fn name(&self, number: u64) -> String {
        format!("{TAILS}/{}/{number}", self.point)
    }

    pub async fn read(&self, number: u64) -> Result<Vec<u8>> {
        self.vault.read_bytes(&self.name(number)).await.map_err(|error| match error.kind {
            ErrorKind::NotFound => self.vault.missing(&self.name(number)),
            _ => error,
        })
    }

    /// Fails with `Exists` if someone else has added to it.
    pub async fn add(&mut self, record: &[u8]) -> Result<()> {
        self.vault.add_bytes(&self.name(self.length + 1), record).await.map(|()| self.length += 1)
    }
}
