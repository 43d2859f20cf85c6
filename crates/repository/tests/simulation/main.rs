//! The code that ships, on a simulated disk and clock. In each round several processes back up, prune and restore at
//! once, while they are paused, killed and given errors, and the power is cut. After it, every point must restore.

mod disk;
mod process;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use copy::CancellationToken;
use fastrand::Rng;
use repository::{Access, Changes, Intake, PointRecord, Pruning, Repository, Run, Scope, Tuning};
use store::{ErrorKind, Result};

use self::disk::Disk;
use self::process::Process;
use self::tree::Tree;

const ROUNDS_FOR_A_SEED: u64 = 10;
const SOURCES: [&str; 2] = ["one", "two"];

#[derive(Default)]
struct History {
    sources: [Tree; 2],
    /// A point's record has its index here.
    backed_up: Vec<Tree>,
    committed: BTreeSet<Run>,
    /// Some prune was asked to remove them.
    let_go: BTreeSet<Run>,
    events: BTreeMap<&'static str, u64>,
}

struct Actor {
    process: Process,
    history: Arc<Mutex<History>>,
    random: Rng,
}

#[test]
fn every_committed_point_restores_whatever_strikes() {
    simulate(0..40);
}

#[test]
#[ignore = "it takes minutes"]
fn so_it_does_in_a_hundred_thousand_rounds() {
    let given = std::env::var("HOWDAH_SEEDS").ok();
    let given = given.as_ref().and_then(|range| range.split_once(".."));
    simulate(
        given.map_or(0..100_000 / ROUNDS_FOR_A_SEED, |(first, last)| first.parse().unwrap()..last.parse().unwrap()),
    );
}

fn simulate(seeds: Range<u64>) {
    let mut events = BTreeMap::new();
    for seed in seeds.clone() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| runtime.block_on(history(seed))));
        let found = outcome.unwrap_or_else(|_| {
            panic!("seed {seed} failed; repeat it with HOWDAH_SEEDS={seed}..{} and --ignored", seed + 1)
        });
        found.into_iter().for_each(|(event, count)| *events.entry(event).or_insert(0) += count);
    }
    println!("seeds {seeds:?}: {events:?}");
    let expected =
        ["commits", "power cuts", "kills", "pauses", "fenced runs", "sweeps", "repacks", "waiting sweeps", "restores"];
    assert!(seeds.count() < 40 || expected.iter().all(|event| events.get(event) > Some(&0)), "{events:?}");
}

async fn history(seed: u64) -> BTreeMap<&'static str, u64> {
    fastrand::seed(seed);
    let (random, disk, history) =
        (&mut Rng::with_seed(seed), Arc::new(Mutex::new(Disk::new())), Arc::<Mutex<History>>::default());
    let actor = |random: &mut Rng, has_faults: bool, power: &CancellationToken| Actor {
        process: Process::new(&disk, has_faults.then(|| random.fork()), power),
        history: history.clone(),
        random: random.fork(),
    };
    for _ in 0..ROUNDS_FOR_A_SEED {
        let power = CancellationToken::new();
        let tasks = Vec::from_iter((0..random.usize(2..5)).map(|_| tokio::spawn(actor(random, true, &power).live())));
        for task in tasks {
            task.await.unwrap();
        }
        let cuts = power.is_cancelled() || random.u8(..8) == 0;
        if cuts {
            disk.lock().unwrap().cut_power(random);
        }
        let mut judge = actor(random, false, &CancellationToken::new());
        [("power cuts", cuts.into()), ("rounds", 1)].into_iter().for_each(|(event, count)| judge.count(event, count));
        judge.check().await.unwrap();
    }
    actor(random, false, &CancellationToken::new()).clear_up().await.unwrap();
    std::mem::take(&mut history.lock().unwrap().events)
}

impl Actor {
    fn count(&self, event: &'static str, count: u64) {
        *self.history.lock().unwrap().events.entry(event).or_insert(0) += count;
    }

    fn access(&mut self) -> Access {
        let tuning = Tuning {
            pack_size: 700,
            blobs_in_a_batch: 12,
            tables_in_a_merge: 3,
            names_in_a_page: 3,
            seconds_between_looks: 20,
            is_anonymous: true,
            seed: Some(self.random.u64(..)),
            ..Tuning::default()
        };
        Access { tuning, ..Access::default() }
    }

    async fn open(&mut self) -> Result<Option<Arc<Repository>>> {
        Repository::open(&self.process.place("repository"), &self.access()).await
    }

    fn tree_of(&self, record: &PointRecord) -> Tree {
        self.history.lock().unwrap().backed_up[record.detail.as_u64().unwrap() as usize].clone()
    }

    async fn live(mut self) {
        let life = self.process.0.clone();
        let outcome = life.death.run_until_cancelled(async {
            match self.random.u8(..10) {
                0..6 => self.back_up().await,
                6..9 => self.prune().await,
                _ => self.restore().await,
            }
        });
        let (outcome, pauses) = (outcome.await, life.pauses.load(Relaxed));
        life.death.cancel();
        self.count("pauses", pauses.into());
        match outcome {
            None => self.count("kills", 1),
            Some(Ok(())) => {}
            Some(Err(_)) if life.errors.load(Relaxed) > 0 => self.count("errors", 1),
            Some(Err(error)) if error.kind == ErrorKind::Refused && error.cause.contains("another run (") => {}
            Some(Err(error)) if error.cause.contains("just been pruned") => {}
            // Whoever has been taken for dead may fail in any way, so long as it harms no point.
            Some(Err(_)) if pauses > 0 => self.count("fenced runs", 1),
            Some(Err(error)) => panic!("a run failed though nothing struck it: {error}"),
        }
    }

    async fn back_up(&mut self) -> Result<()> {
        let repository = match self.open().await? {
            Some(repository) => repository,
            None => Repository::create(&self.process.place("repository"), &self.access()).await?,
        };
        let source = self.random.usize(..2);
        let backup = repository.begin_backup(SOURCES[source], None).await?;
        let (tree, index) = {
            let History { sources, backed_up, .. } = &mut *self.history.lock().unwrap();
            sources[source].change(&mut self.random);
            backed_up.push(sources[source].clone());
            (sources[source].clone(), backed_up.len() - 1)
        };
        let parent = backup.parent.as_ref().filter(|_| self.random.bool());
        let changes = parent.map(|(_, parent)| Changes::new(tree.differences_from(&self.tree_of(parent)), &[]));
        let (place, (filter, bandwidth, progress, interrupt)) = (tree.as_source(), Default::default());
        let intake = Intake {
            tree: place.clone(),
            source: place,
            output: None,
            filter,
            changes,
            lists_all: false,
            bandwidth,
            progress,
            interrupt,
        };
        let taken = backup.take_in(intake).await;
        let committed = match (taken.record, taken.report.error) {
            (Some(record), _) if record.failed == 0 => {
                backup.commit(PointRecord { detail: index.into(), ..record }, &[]).await
            }
            (_, error) => Err(error.expect("no file of the source fails")),
        };
        if let Err(error) = committed {
            return (backup.abandon().await, Err(error)).1;
        }
        self.history.lock().unwrap().committed.insert(backup.run());
        self.count("commits", 1);
        Ok(())
    }

    /// It lets any point go, now and then even a source's newest.
    async fn prune(&mut self) -> Result<()> {
        let Some(repository) = self.open().await? else { return Ok(()) };
        let all = Vec::from_iter(repository.points().await?.into_iter().map(|point| point.run));
        let is_newest = |run: &Run| !all.iter().any(|other| other.lane == run.lane && other > run);
        let points =
            Vec::from_iter(all.iter().copied().filter(|run| self.random.u8(..12) < if is_newest(run) { 1 } else { 9 }));
        self.history.lock().unwrap().let_go.extend(&points);
        let freed = repository.prune(&Pruning { points, ..Pruning::default() }, &CancellationToken::new()).await?;
        for (event, bytes) in [
            ("sweeps", freed.bytes_deleted),
            ("repacks", freed.bytes_repacked),
            ("waiting sweeps", freed.bytes_waiting),
        ] {
            self.count(event, bytes.min(1));
        }
        Ok(())
    }

    async fn restore(&mut self) -> Result<()> {
        let Some(repository) = self.open().await? else { return Ok(()) };
        let Some(point) = self.random.choice(repository.points().await?) else { return Ok(()) };
        let record = point.record?;
        let reading = repository.begin_reading(point.run, record.root).await?;
        self.tree_of(&record).compare_with(&repository.view(Ok(record), point.run.to_string())).await?;
        reading.end().await;
        self.count("restores", 1);
        Ok(())
    }

    async fn check(&mut self) -> Result<()> {
        let mut listed = BTreeSet::new();
        if let Some(repository) = self.open().await? {
            for point in repository.points().await? {
                let record = point.record?;
                self.tree_of(&record).compare_with(&repository.view(Ok(record), point.run.to_string())).await?;
                listed.insert(point.run);
            }
        }
        self.count("points checked", listed.len() as u64);
        let History { committed, let_go, .. } = &*self.history.lock().unwrap();
        assert!(
            committed.difference(let_go).all(|run| listed.contains(run)),
            "a point is gone: {committed:?} {listed:?}"
        );
        Ok(())
    }

    /// Left in peace, it verifies; and with no points, prune leaves no pack and no table.
    async fn clear_up(mut self) -> Result<()> {
        let Some(repository) = self.open().await? else { return Ok(()) };
        let points = repository.points().await?;
        let findings = repository.verify(&points, &Scope::Everything, &Default::default(), &Arc::default()).await?;
        assert_eq!(Vec::from_iter(findings.damage.iter().map(|it| it.error.to_string())), [""; 0]);
        let pruning = Pruning { points: points.iter().map(|point| point.run).collect(), ..Pruning::default() };
        self.open().await?.unwrap().prune(&pruning, &CancellationToken::new()).await?;
        let depot = repository.top().depot()?;
        for batch in depot.list("packs").await? {
            assert!(depot.list(&format!("packs/{}", batch.name)).await?.is_empty(), "{batch:?} is left");
        }
        assert!(depot.list("index").await?.is_empty() && depot.list("condemned").await?.is_empty());
        Ok(())
    }
}
