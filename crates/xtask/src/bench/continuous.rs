//! The row of continuous replication: how long a file takes from its close on the source to the mirror.

use std::collections::{BTreeMap, HashMap};
use std::thread::{self, sleep};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use testkit::{FileSpec, Judge, wait_until};

use super::arena::Arena;
use super::goal::Verdict;
use super::rows::Name;
use super::service::Served;

const TOP: &str = "/continuous";
const FILES_A_SECOND: u32 = 50;
const FILES_IN_A_DIRECTORY: u32 = 100;
const SECONDS: f64 = 90.0;
const SECONDS_BETWEEN_POINTS: f64 = 20.0;
/// Each lag is too long by up to this, and by the time of a listing.
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(100);
const WRITERS: u32 = 10;
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub fn run(name: Name, arena: &mut Arena, _: u16) -> Vec<Verdict> {
    let files = (SECONDS * arena.scale * f64::from(FILES_A_SECOND)).ceil() as u32;
    let interval = (SECONDS_BETWEEN_POINTS * arena.scale).max(5.0).round();
    println!("\n{name}: {files} files of 4 KiB at {FILES_A_SECOND} a second, with a point every {interval} s");
    let (source, mirror) = (arena.source.judge(), arena.target.judge());
    source.write_tree(&format!("{TOP}/old"), 2000, FILES_IN_A_DIRECTORY, FileSpec::new(0));
    let [from, to] = [&arena.source, &arena.target].map(|cluster| cluster.url(TOP));
    let job = format!("source = '{from}'\ntarget = '{to}'\nschedule = 'every {interval}s'\nkeep = {{ last = 3 }}");
    let served = Served::start(arena, &format!("[job.followed]\n{job}\ncontinuous = true\n"));
    wait_until("it follows", || served.jobs()[0]["following"]["caught_up_to"].is_string());

    let (began, cpu, points) = (Instant::now(), served.cpu_time(), served.runs());
    let arrivals = thread::scope(|scope| {
        for writer in 0..WRITERS {
            let source = &source;
            scope.spawn(move || (writer..files).step_by(WRITERS as usize).for_each(|file| write(source, file, began)));
        }
        watch(&mirror, files, began)
    });
    let share = 100.0 * (served.cpu_time() - cpu).div_duration_f64(began.elapsed());
    let (points, memory, following) =
        (served.runs() - points, served.memory_mib(), served.jobs()[0]["following"].take());
    assert!(following["fallback"].is_null() && following["error"].is_null(), "it did not go by events: {following}");
    drop(served);
    let new = format!("{TOP}/new");
    assert_eq!(mirror.fingerprint(&new), source.fingerprint(&new));

    // A file's time is that of its close.
    let listing = source.list(&new);
    let closes = Vec::from_iter(listing.files().map(|(_, file)| file.modified));
    let span = (closes.iter().max().expect("there are files") - closes.iter().min().expect("there are files")) as f64;
    let mut lags = Vec::from_iter(listing.files().map(|(name, file)| (arrivals[name] - file.modified) as f64 / 1000.0));
    lags.sort_by(f64::total_cmp);
    let [median, p99, most] = [0.5, 0.99, 1.0].map(|part| lags[((lags.len() - 1) as f64 * part).ceil() as usize]);
    let rate = f64::from(files) / span * 1000.0;
    println!(
        "  lag: median {median:.2} s, p99 {p99:.2} s, most {most:.2} s; {points} points; {rate:.1} files a second"
    );
    println!("  howdah serve: {share:.0}% of a core, {memory:.0} MiB");
    let is_met = p99 < 2.0 && points > 0 && rate > 0.98 * f64::from(FILES_A_SECOND);
    vec![Verdict::new(is_met, format!("p99 lag {p99:.2} s at {rate:.0} files a second"), "under 2 s at 50".into())]
}

fn due(file: u32, began: Instant) -> Instant {
    began + Duration::from_secs(1) * file / FILES_A_SECOND
}

fn write(source: &Judge, file: u32, began: Instant) {
    sleep(due(file, began).saturating_duration_since(Instant::now()));
    source.write(&format!("{TOP}/new/{}/{file}", file / FILES_IN_A_DIRECTORY), FileSpec::new(4096));
}

/// When each file was first seen whole, in milliseconds since 1970.
fn watch(mirror: &Judge, files: u32, began: Instant) -> HashMap<String, i64> {
    let (mut arrivals, mut lacking) = (HashMap::new(), BTreeMap::<u32, usize>::new());
    (0..files).for_each(|file| *lacking.entry(file / FILES_IN_A_DIRECTORY).or_default() += 1);
    while !lacking.is_empty() {
        assert!(Instant::now() < due(files, began) + LONGEST_WAIT, "files are missing from directories {lacking:?}");
        sleep(TIME_BETWEEN_LOOKS);
        lacking.retain(|directory, count| {
            let path = format!("{TOP}/new/{directory}");
            if Instant::now() < due(directory * FILES_IN_A_DIRECTORY, began) || !mirror.exists(&path) {
                return true;
            }
            let listing = mirror.list(&path);
            let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("it is after 1970").as_millis() as i64;
            let whole = Vec::from_iter(listing.files().filter(|(_, file)| file.length == 4096));
            whole.iter().for_each(|(name, _)| _ = arrivals.entry(format!("{directory}/{name}")).or_insert(now));
            whole.len() < *count
        });
    }
    arrivals
}
