//! Store files that a crew's workers move: into a repository, or into a cluster's archive. Each task is one file, since its
//! blocks are checked in order.

use std::sync::Arc;

use async_trait::async_trait;
use copy::spread::Kit;
use copy::{Bandwidth, Counter, Crew, Loan, Progress, Tenure};
use crew::{Errand, FULL_LOAD, Losses, Need, Post, Shift, Trade};
use hbase::manifest::FileId;
use repository::{Access, Commission, Outpost, Parcel};
use serde::{Deserialize, Serialize};
use store::{Directions, Entry, Error, Place, Result};

use super::FILES_AT_ONCE;
use super::ferry::{Cargo, Ferry};
use super::run::read;
use super::shelf::Shelf;

pub const TRADE: &str = "tables";
const FILES_FOR_A_WORKER: u32 = 4;
const WORTH_LOCATING: u64 = 8 << 20;

#[derive(Serialize, Deserialize)]
enum Briefing {
    /// Its tasks are a file's id and size.
    Store { root: Directions, commission: Commission },
    /// Its tasks are a [`Cargo`] and a [`Loan`].
    Bring { from: Directions, is_a_point: bool, root: Directions, root_entry: Box<Entry> },
}

pub(super) struct Delegation(Shift);

struct Hauling {
    from: Shelf,
    duty: Duty,
    bandwidth: Bandwidth,
    post: Post,
}

enum Duty {
    Store(Outpost),
    Bring { root: Place, root_entry: Box<Entry>, staged: Arc<Counter> },
}

pub(super) fn files_at_once(delegation: Option<&Delegation>) -> usize {
    delegation.map_or(FILES_AT_ONCE, |it| 2 * FILES_FOR_A_WORKER as usize * it.0.crew().size())
}

impl Delegation {
    pub fn to_store(crew: &Crew, root: &Place, commission: Commission, bandwidth: &Bandwidth) -> Delegation {
        Delegation(crew.open(TRADE, &Briefing::Store { root: root.directions(), commission }, bandwidth.shared()))
    }

    pub fn to_bring(crew: &Crew, Ferry { from, root: (root, root_entry), bandwidth, .. }: &Ferry) -> Delegation {
        let (Shelf::Root(place) | Shelf::Point(place)) = from;
        let (is_a_point, root_entry) = (matches!(from, Shelf::Point(_)), (*root_entry).clone().into());
        let briefing = Briefing::Bring { from: place.directions(), is_a_point, root: root.directions(), root_entry };
        Delegation(crew.open(TRADE, &briefing, bandwidth.shared()))
    }

    /// With what is wrong with the file's blocks.
    pub async fn store(
        &self,
        from: &Shelf,
        id: &FileId,
        size: u64,
        progress: &Progress,
    ) -> Result<(Parcel, Option<Error>)> {
        self.0.perform(need(from, id, size).await, &(id, size), |counts| progress.add_counts(&counts)).await
    }

    pub async fn carry(&self, Ferry { from, tenure, progress, .. }: &Ferry<'_>, cargo: &Cargo) -> Result<bool> {
        let (need, mut losses) =
            (need(from, &cargo.id, if cargo.is_trusted { 0 } else { cargo.size }).await, Losses::default());
        loop {
            let hand = self.0.hire(need.clone()).await?;
            let (worker, loan) = (hand.worker(), tenure.lend(hand.worker()).await?);
            match self.0.give(hand, &(cargo, loan)).outcome(|counts| progress.add_counts(&counts)).await? {
                Some(is_copied) => return Ok(is_copied),
                None => tenure.fence(worker).await.and(losses.count())?,
            }
        }
    }
}

/// Whatever is wrong with the file, its worker will find.
async fn need(from: &Shelf, id: &FileId, size: u64) -> Need {
    let is_worth_it = matches!(from, Shelf::Root(_)) && size >= WORTH_LOCATING;
    let opened = if is_worth_it { from.open(id, size).await.ok() } else { None };
    Need::moving(FULL_LOAD / FILES_FOR_A_WORKER, opened.map(|(_, file)| file.hosts(0)).unwrap_or_default())
}

pub async fn set_up(briefing: &[u8], post: Post, kit: &Kit, access: &Access) -> Result<Arc<dyn Trade>> {
    let (from, duty) = match crew::decode(briefing)? {
        Briefing::Store { root, commission } => (
            Shelf::Root(root.follow(&*kit.source).await?),
            Duty::Store(Outpost::open(commission, &*kit.target, access).await?),
        ),
        Briefing::Bring { from, is_a_point, root, root_entry } => {
            let (from, root) = (from.follow(&*kit.source).await?, root.follow(&*kit.target).await?);
            (
                if is_a_point { Shelf::Point(from) } else { Shelf::Root(from) },
                Duty::Bring { root, root_entry, staged: Arc::default() },
            )
        }
    };
    Ok(Arc::new(Hauling { from, duty, bandwidth: kit.bandwidth.at(&post), post }))
}

#[async_trait]
impl Trade for Hauling {
    async fn perform(&self, task: &[u8], errand: &Errand) -> Result<()> {
        let (Hauling { from, bandwidth, .. }, progress) = (self, &Arc::<Progress>::default());
        let counts = || progress.take_counts();
        match &self.duty {
            Duty::Store(outpost) => {
                let ((id, size), mut inflow) = (crew::decode(task)?, outpost.inflow());
                let stored = async {
                    let damage = read(from, &id, size, &mut inflow, (bandwidth, progress)).await?;
                    Ok((inflow.deliver().await?, damage))
                };
                errand.report(counts, copy::unless_interrupted(&errand.stop, Box::pin(stored))).await
            }
            Duty::Bring { root, root_entry, staged } => {
                let (cargo, loan): (Cargo, Loan) = crew::decode(task)?;
                let tenure = &Tenure::borrow(loan, root, &self.post, staged);
                let ferry = Ferry { from, root: (root, root_entry), tenure, bandwidth, progress };
                errand.report(counts, copy::unless_interrupted(&errand.stop, Box::pin(ferry.carry(&cargo)))).await
            }
        }
    }
}
