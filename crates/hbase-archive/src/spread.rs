//! The tasks that a crew's workers do for an export or an import. Each is about whole chunks, since a chunk is one file.

use std::num::NonZeroU32;
use std::sync::Arc;

use async_trait::async_trait;
use copy::spread::Kit;
use copy::{Counter, Crew, Loan, Progress, Tenure};
use crew::{Errand, FULL_LOAD, Need, Post, Replies, Shift, Trade};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use store::{Directions, Result};
use tokio::sync::Semaphore;

use crate::export::pass::{Pass, Window};
use crate::import::load::{BATCHES_AT_ONCE, Checked, Sieve};
use crate::import::source::Group;
use crate::run::other;
use crate::unpack::Packed;
use crate::{Archive, Contents, File, Index, Live, Run};

pub const TRADE: &str = "hbase";
const IMPORTS_FOR_A_WORKER: u32 = 2;

/// Opens a table by its URL: with `true` on the target's side, and else on the source's.
pub type Tables<'a> = &'a (dyn Fn(&str, bool) -> Result<Live> + Sync);

/// What the index holds leaves fields out, which only a format that names them can do.
pub(crate) struct Json<T>(pub T);

#[derive(Serialize, Deserialize)]
pub(crate) enum Briefing {
    Export { table: String, top: Directions, index: Box<Index>, versions: Option<NonZeroU32> },
    Import { table: String, sieve: Sieve },
}

type Files = Vec<(Directions, Option<File>)>;

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    Pass(Vec<Window>, Loan),
    Check { files: Files, is_described: bool },
    Load { files: Files, only_markers: bool },
}

pub(crate) struct Delegation {
    pub shift: Shift,
    progress: Arc<Progress>,
}

enum Duty {
    Export { archive: Box<Archive>, versions: Option<NonZeroU32>, staged: Arc<Counter> },
    Import { sieve: Sieve, turns: Arc<Semaphore> },
}

struct Archiving {
    table: Live,
    duty: Duty,
    kit: Kit,
    post: Post,
}

impl Delegation {
    pub fn new(crew: &Crew, briefing: &Briefing, run: &Run) -> Delegation {
        Delegation { shift: crew.open(TRADE, &Json(briefing), run.bandwidth.shared()), progress: run.progress.clone() }
    }

    pub fn tasks_at_once(&self) -> usize {
        IMPORTS_FOR_A_WORKER as usize * self.shift.crew().size()
    }

    /// Nothing if its worker is lost.
    pub async fn hear<R: DeserializeOwned>(&self, mut replies: Replies) -> Result<Option<R>> {
        Ok(replies.outcome(|counts| self.progress.add_counts(&counts)).await?.map(|Json(outcome)| outcome))
    }

    pub async fn check(&self, Group { files, is_described }: Group) -> Result<Vec<Result<Checked>>> {
        let found: Vec<Result<(Option<File>, Contents)>> =
            self.perform(Task::Check { files: sent(&files), is_described }).await?;
        let checked = |(file, found): (Packed, Result<_>)| {
            found.map(|(recorded, contents)| Checked { file: Packed { recorded, ..file }, contents })
        };
        Ok(files.into_iter().zip(found).map(checked).collect())
    }

    /// Writing the same cells twice changes nothing.
    pub async fn load(&self, files: &[Packed], only_markers: bool) -> Result<()> {
        if files.is_empty() { Ok(()) } else { self.perform(Task::Load { files: sent(files), only_markers }).await }
    }

    async fn perform<R: DeserializeOwned>(&self, task: Task) -> Result<R> {
        let need = Need::moving(FULL_LOAD / IMPORTS_FOR_A_WORKER, Vec::new());
        let performed = self.shift.perform(need, &Json(task), |counts| self.progress.add_counts(&counts)).await;
        performed.map(|Json(outcome)| outcome)
    }
}

fn sent(files: &[Packed]) -> Files {
    files.iter().map(|file| (file.place.directions(), file.recorded.clone())).collect()
}

pub async fn set_up(briefing: &[u8], post: Post, kit: &Kit, tables: Tables<'_>) -> Result<Arc<dyn Trade>> {
    let (table, duty) = match crew::decode::<Json<Briefing>>(briefing)?.0 {
        Briefing::Export { table, top, index, versions } => {
            let archive = Archive::new(top.follow(&*kit.target).await?, *index)?.into();
            (tables(&table, false)?, Duty::Export { archive, versions, staged: Arc::default() })
        }
        Briefing::Import { table, sieve } => {
            (tables(&table, true)?, Duty::Import { sieve, turns: Arc::new(Semaphore::new(BATCHES_AT_ONCE)) })
        }
    };
    Ok(Arc::new(Archiving { table, duty, kit: kit.clone(), post }))
}

#[async_trait]
impl Trade for Archiving {
    async fn perform(&self, task: &[u8], errand: &Errand) -> Result<()> {
        let run = &Run { stop: errand.stop.clone(), bandwidth: self.kit.bandwidth.at(&self.post), ..Run::default() };
        match (crew::decode::<Json<Task>>(task)?.0, &self.duty) {
            (Task::Pass(windows, loan), Duty::Export { archive, versions, staged }) => {
                let tenure = &Tenure::borrow(loan, &archive.top, &self.post, staged);
                let pass = async {
                    let pass = Pass::new(archive, &windows, None, tenure)?;
                    match pass.scan((&self.table, *versions), archive, run).await? {
                        true => pass.finish(archive, tenure).await,
                        false => Err(other("a worker was given more chunks than it can hold")),
                    }
                };
                with_news(run, errand, Box::pin(pass)).await
            }
            (Task::Check { files, is_described }, Duty::Import { sieve, .. }) => {
                let check = async {
                    let checked =
                        sieve.check_group(Group { files: self.received(files).await?, is_described }, run).await?;
                    Ok(Vec::from_iter(checked.into_iter().map(|it| it.map(|it| (it.file.recorded, it.contents)))))
                };
                with_news(run, errand, check).await
            }
            (Task::Load { files, only_markers }, Duty::Import { sieve, turns }) => {
                let load = async {
                    for file in self.received(files).await? {
                        sieve.load_file(file, only_markers, (&self.table, turns), run).await?;
                    }
                    Ok(())
                };
                with_news(run, errand, load).await
            }
            _ => Err(other("a task does not fit its briefing; please report this bug")),
        }
    }
}

impl Archiving {
    async fn received(&self, files: Files) -> Result<Vec<Packed>> {
        let mut packed = Vec::new();
        for (directions, recorded) in files {
            packed.push(Packed { place: directions.follow(&*self.kit.source).await?, recorded });
        }
        Ok(packed)
    }
}

async fn with_news<R: Serialize + Sync>(
    run: &Run,
    errand: &Errand,
    work: impl Future<Output = Result<R>>,
) -> Result<()> {
    let work = async { run.unless_stopped(work).await.map(Json) };
    errand.report(|| run.progress.take_counts(), work).await
}

impl<T: Serialize> Serialize for Json<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::to_string(&self.0).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Json<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Json<T>, D::Error> {
        serde_json::from_str(&String::deserialize(deserializer)?).map(Json).map_err(serde::de::Error::custom)
    }
}
