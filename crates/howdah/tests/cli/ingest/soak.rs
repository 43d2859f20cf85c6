//! The seeded fault run. Senders and a spool feed two clusters while howdah is killed, a cluster goes down and the disk
//! fills up. A downstream job takes each file from the first cluster as soon as it is there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use nix::sys::signal::Signal;
use testkit::{Cluster, Daemon, Sending, SmallDisk, wait_until};

use super::senders::logger;
use super::{FLUME, Ingesting, LISTENERS, Yard, files_under, numbered, numbers_in, put};
use crate::clusters::NEAR;
use crate::command::{Howdah, howdah, howdah_at};
use crate::soak::seeds;
use crate::spot::Spot;

/// Each sender, in each life of howdah, has this many numbers.
const SHARE: u64 = 2000;
const SPOOLED: u64 = 9_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    KillsOnly,
    FullDisk,
    Killed(Daemon),
    Hung(Daemon),
}

struct Round<'a> {
    yard: Yard,
    disk: &'a SmallDisk,
    frail: &'a Cluster,
    spots: [Spot; 2],
    name: String,
    roll_count: u64,
    acknowledged: Vec<u64>,
}

/// howdah with no arguments yet, where it sees the small disk.
pub fn inside(disk: &SmallDisk) -> Howdah {
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).unwrap().unwrap().name;
    howdah_at("nsenter", disk.nsenter()).args([howdah([""; 0]).0.get_program()]).as_user(&user)
}

#[test]
fn every_acknowledged_event_and_spooled_file_is_at_both_clusters_once() {
    let (frail, disk) = (Cluster::start(), SmallDisk::create(32));
    for seed in seeds(0..4) {
        let (began, random) = (Instant::now(), &mut Rng::with_seed(seed));
        // To start a daemon again takes several rounds' time.
        let fault = match (seed % 4, seed / 4 % 5) {
            (0, _) => Fault::KillsOnly,
            (1, _) => Fault::FullDisk,
            (2, 0) => Fault::Killed(Daemon::NameNode(0)),
            (2, 1) => Fault::Killed(Daemon::DataNode(0)),
            _ => Fault::Hung([Daemon::NameNode(0), Daemon::DataNode(0)][random.usize(..2)]),
        };
        println!(
            "seed {seed}: {fault:?}; if it fails, repeat it with `cargo xtask soak --test ingest {seed}..{}`",
            seed + 1
        );
        let (spots, roll_count) = ([Spot::on(&NEAR), Spot::on(&frail)], random.u64(200..1500));
        let round = Round {
            yard: Yard::new(),
            disk: &disk,
            frail: &frail,
            spots,
            name: seed.to_string(),
            roll_count,
            acknowledged: Vec::new(),
        };
        let (events, kills) = round.run(fault, random);
        println!("seed {seed} passed in {:.1?}: {events} events and files through {kills} kills", began.elapsed());
    }
}

impl Round<'_> {
    fn run(mut self, fault: Fault, random: &mut Rng) -> (usize, u64) {
        let (lives, is_over, first) = (random.u64(2..=3), AtomicBool::new(false), self.spots[0].clone());
        std::fs::create_dir_all(self.disk.outside().join(&self.name).join("spool")).unwrap();
        let moved = scope(|scope| {
            let downstream = scope.spawn(|| take_files(&first, &is_over));
            let _ends_the_job = SetsOnDrop(&is_over);
            for life in 0..lives {
                self.live(life, if life == 0 { fault } else { Fault::KillsOnly }, random);
            }
            let ingest = self.start();
            if fault != Fault::FullDisk {
                let has_all = |it: &serde_json::Value| {
                    it["destinations"][0]["events"] == 0 && it["destinations"][0]["files"] == 0
                };
                ingest.wait_for("the other cluster has everything all the same", has_all);
            }
            self.frail.heal();
            if fault == Fault::FullDisk {
                self.disk.make_room();
            }
            let own = self.disk.outside().join(&self.name);
            wait_until("the spool is empty", || {
                ["spool", "data/claimed"].iter().all(|it| files_under(&own.join(it)).is_empty())
            });
            // A status from before that would not have these, and a sender that a kill always came before has its turn.
            let accepted = ingest.status()["accepted"].as_u64().unwrap();
            assert_eq!(ingest.post(&numbered(SPOOLED - 1..SPOOLED)), 200);
            FLUME.send_all(ingest.address("avro"), SPOOLED - 2..SPOOLED - 1, &Sending::default());
            FLUME.log(ingest.address("avro"), SPOOLED - 3..SPOOLED - 2);
            logger(ingest.address("syslog"), &["--tcp"], &format!("{:010}", SPOOLED - 4)).status().unwrap();
            self.acknowledged.extend(SPOOLED - 4..SPOOLED);
            let status = ingest.drain(accepted + 4);
            assert!(status["destinations"].as_array().unwrap().iter().all(|it| it["damage"].is_null()), "{status}");
            ingest.stop().exits(0);
            is_over.store(true, Relaxed);
            downstream.join().unwrap()
        });
        self.judge(moved);
        (self.acknowledged.len(), lives)
    }

    fn start(&self) -> Ingesting {
        let own = self.disk.inside().join(&self.name);
        let mut command =
            inside(self.disk).args(["ingest", "--roll-interval", "150ms", "--settle", "0"]).args(LISTENERS);
        command.0.args(["--roll-count", &self.roll_count.to_string()]).arg("--data").arg(own.join("data"));
        // For up to 20 minutes a NameNode holds a whole block's room for each that a killed writer had begun.
        let blocks = "<configuration><property><name>dfs.blocksize</name><value>1m</value></property></configuration>";
        put(&self.yard.path("conf/hdfs-site.xml"), blocks);
        put(&self.yard.path("conf/core-site.xml"), "<configuration/>");
        command.0.arg("--conf").arg(self.yard.path("conf"));
        command.0.arg("--spool").arg(own.join("spool"));
        self.spots.iter().for_each(|spot| _ = command.0.args(["--to", &spot.join("%{host}").url]));
        self.yard.start_by(command, self.disk.outside().join(&self.name).join("data"))
    }

    /// From a start to a kill, with the fault somewhere between.
    fn live(&mut self, life: u64, fault: Fault, random: &mut Rng) {
        let spool = self.disk.outside().join(&self.name).join("spool");
        // The disk may be full in later lives.
        for number in (0..if life == 0 { 24 } else { 0 }).map(|number| SPOOLED + number) {
            put(&spool.join(format!("d{}/{number}.tmp", number % 3)), &format!("{number:010}\n"));
            self.acknowledged.push(number);
        }
        let (ingest, share) =
            (self.start(), |sender: u64| (4 * life + sender) * SHARE..(4 * life + sender + 1) * SHARE);
        let (avro, pauses) = (ingest.address("avro"), [(); 2].map(|()| Duration::from_millis(random.u64(..350))));
        let sending = Sending {
            batch: random.u32(5..60),
            connections: 2,
            headers: [("host", format!("h{life}"))].into(),
            ..Sending::default()
        };
        let acknowledged = scope(|scope| {
            let senders = [
                scope.spawn(|| FLUME.send(avro, share(0), &sending).into_iter().flatten().collect()),
                scope.spawn(|| FLUME.log(avro, share(1)).collect()),
                scope.spawn(|| {
                    let batches = share(2).step_by(20).map(|first| first..first + 20);
                    batches
                        .take_while(|batch| ingest.post(&numbered(batch.clone())) == 200)
                        .flatten()
                        .collect::<Vec<_>>()
                }),
            ];
            // Nothing acknowledges it, so it must only not come twice.
            logger(ingest.address("syslog"), &["--tcp"], &format!("{:010}", share(3).start)).status().unwrap();
            for file in files_under(&spool).iter().filter(|it| it.extension().is_some_and(|it| it == "tmp")).take(12) {
                std::fs::rename(file, file.with_extension("txt")).unwrap();
            }
            sleep(pauses[0]);
            match fault {
                Fault::KillsOnly => {}
                Fault::FullDisk => self.disk.fill(),
                Fault::Killed(daemon) => self.frail.kill(daemon),
                Fault::Hung(daemon) => self.frail.pause(daemon),
            }
            sleep(pauses[1]);
            ingest.signal(Signal::SIGKILL);
            Vec::from_iter(senders.into_iter().flat_map(|sender| sender.join().unwrap()))
        });
        self.acknowledged.extend(acknowledged);
        ingest.kill();
    }

    fn judge(&self, moved: BTreeMap<String, Vec<u8>>) {
        let second = &self.spots[1];
        let kept = BTreeMap::from_iter(
            second.files().into_iter().map(|name| (name.clone(), second.judge.read(&second.at(&name)))),
        );
        assert_eq!(Vec::from_iter(moved.keys()), Vec::from_iter(kept.keys()));
        assert!(moved == kept, "the clusters have files of one name that differ");
        let numbers = numbers_in(kept.values().flat_map(|bytes| str::from_utf8(bytes).unwrap().lines()));
        let once = BTreeSet::from_iter(&numbers);
        assert_eq!(once.len(), numbers.len(), "some came twice");
        assert_eq!(
            Vec::from_iter(self.acknowledged.iter().filter(|it| !once.contains(it))),
            [&0; 0],
            "these are missing"
        );
        for spot in &self.spots {
            assert!(spot.list().names().iter().all(|name| !name.starts_with(".howdah")), "staging is left");
            spot.judge.delete(&spot.parent().path);
        }
        std::fs::remove_dir_all(self.disk.outside().join(&self.name)).unwrap();
    }
}

struct SetsOnDrop<'a>(&'a AtomicBool);

impl Drop for SetsOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// The downstream job. It reads and removes each file that has its final name, until a last look after the end.
fn take_files(spot: &Spot, is_over: &AtomicBool) -> BTreeMap<String, Vec<u8>> {
    let mut taken = BTreeMap::new();
    loop {
        let is_last = is_over.load(Relaxed);
        let found = spot.judge.shell(&["-find", &spot.at("[^.]*"), "-name", "*.*"]).stdout;
        for path in found.lines() {
            let name = path.rsplit_once(&spot.at("")).unwrap().1;
            assert!(taken.insert(name.to_owned(), spot.judge.read(path)).is_none(), "{name} came again");
            spot.judge.delete(path);
        }
        if is_last {
            return taken;
        }
        sleep(Duration::from_millis(100));
    }
}
