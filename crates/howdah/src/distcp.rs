//! `howdah distcp`.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::time::Instant;

use distcp::{Aboard, Arguments, Code, Departure, Ended, Stop};
use serde_json::{Map, json};
use store::Credentials;

use crate::exit::{self, invalid, unwritten};
use crate::log;
use crate::on_yarn::{Leg, On, Placement, Trip, cabin};
use crate::report::Finished;
use crate::side::Side;
use crate::watch::watch;
use crate::{report, words};

/// Keeps howdah's own parser from reading DistCp's flags, such as `-v`.
pub fn shield(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut words = Vec::from_iter(words);
    let command = words.iter().skip(1).position(|word| !word.as_encoded_bytes().starts_with(b"-"));
    if let Some(index) = command.filter(|index| words[index + 1] == "distcp") {
        words.insert(index + 2, "--".into());
    }
    words
}

pub async fn run(words: Vec<String>, as_json: bool) -> u8 {
    let arguments = Arguments::parse(&words);
    let as_json = as_json || arguments.as_ref().is_ok_and(|arguments| arguments.has("json"));
    let ended = async {
        let arguments = arguments?;
        match trip(&arguments).await? {
            Some(trip) => Ok(trip.go().await?),
            None => execute(arguments, as_json).await.map(|code| code as u8),
        }
    };
    ended.await.unwrap_or_else(|Stop { code, error }| {
        exit::tell(&error, code as u8, as_json);
        code as u8
    })
}

/// Each worker stands for one of DistCp's maps.
async fn trip(arguments: &Arguments) -> Result<Option<Trip>, Stop> {
    let misused = |error| Stop { code: Code::Invalid, error };
    let on = arguments.value("on").map(|text| On::try_from(text.to_owned()).map_err(|it| invalid(it).at("--on")));
    let workers = arguments
        .value("workers")
        .map(|it| it.parse().map_err(|_| invalid("write a number above zero").at("--workers")));
    let (on, workers) = (on.transpose().map_err(misused)?, workers.transpose().map_err(misused)?);
    let placement = Placement { on, workers, queue: arguments.value("queue").map(Into::into), worker_bandwidth: None };
    if placement.berths().map_err(misused)?.is_none() || arguments.wants_help() || arguments.has("dry-run") {
        return Ok(None);
    }
    let Departure { itinerary, config, identity, roots, title, maps, queue, rate_of_a_map } =
        Departure::plan(arguments).await?;
    let placement =
        Placement { workers: workers.or(NonZeroUsize::new(maps)), queue: placement.queue.or(queue), ..placement };
    let Some(mut berths) = placement.berths().map_err(misused)? else { return Ok(None) };
    berths.worker_rate = rate_of_a_map;
    let leg = Leg { urls: roots, config, identity, side: Side::default() };
    Ok(Some(Trip { title, itinerary: Some(itinerary), ..Trip::new("distcp", berths, [leg.clone(), leg]) }))
}

/// Nothing outside YARN.
fn aboard() -> store::Result<Option<Aboard>> {
    let Some(cabin) = cabin::get() else { return Ok(None) };
    let itinerary = crew::decode(cabin.papers.itinerary.as_deref().unwrap_or_default())?;
    Ok(Some(Aboard { itinerary, config: cabin.sides()[0].config()?, crew: cabin.crew.clone() }))
}

async fn execute(arguments: Arguments, as_json: bool) -> Result<Code, Stop> {
    let out = &mut BufWriter::new(io::stdout());
    if arguments.wants_help() {
        out.write_all(distcp::USAGE.as_bytes()).map_err(unwritten)?;
        return Ok(Code::Done);
    }
    let (began, is_dry, aboard) = (Instant::now(), arguments.has("dry-run"), aboard()?);
    let run = watch(|watch| async move { distcp::run(arguments, aboard, watch.progress, &watch.interrupt).await });
    let Ended { code, source, target, report, counters } = run.await??;
    let finished = Finished { source, target, report, elapsed: began.elapsed() };
    if is_dry {
        report::print(out, &finished, true, code as u8, as_json)?;
        return Ok(code);
    }
    let deferred = finished.report.counts.deferred.get();
    if as_json {
        let counters = Map::from_iter(counters.iter().map(|(counter, value)| (counter.key().into(), json!(value))));
        let fields =
            json!({ "counters": counters, "deleted": finished.report.counts.deleted.get(), "deferred": deferred });
        report::print_object(out, &finished, code as u8, fields, None::<(_, std::iter::Empty<_>)>)?;
        out.flush().map_err(unwritten)?;
    } else {
        report::print_failures(&finished)?;
        report::print_not_kept(&finished);
    }
    report::print_error(&finished.report);
    let counts = &finished.report.counts;
    let notes = [
        (counts.deleted.get(), "deleted"),
        (counts.vanished.get(), "gone before their turn"),
        (deferred, "over the limit, and left for another run"),
    ];
    for (count, what) in notes.into_iter().filter(|(count, _)| *count > 0) {
        log::note(format_args!("{} {what}", words::count(count, "file", "files")));
    }
    let today = counters.iter().map(|(counter, value)| format!("\n\t\t{}={value}", counter.title()));
    let old = counters.iter().filter(|(counter, _)| counter.is_old());
    let old = old.map(|(counter, value)| format!("\n\t\t{}={value}", counter.key()));
    log::line(format_args!("\tDistCp Counters{}", today.chain(old).collect::<String>()));
    Ok(code)
}
