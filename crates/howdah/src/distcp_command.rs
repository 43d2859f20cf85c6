//! `howdah distcp`.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::time::Instant;

use distcp::{Arguments, Code, Ended, Stop};
use serde_json::{Map, json};

use crate::exit::{self, unwritten};
use crate::scope::{self, Finished};
use crate::{copy_command, json, log, summary};

/// Keeps howdah's own parser from reading DistCp's flags, such as `-v`.
pub fn shield(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut words = Vec::from_iter(words);
    let command = words.iter().skip(1).position(|word| !word.as_encoded_bytes().starts_with(b"-"));
    if let Some(index) = command.filter(|index| words[index + 1] == "distcp") {
        words.insert(index + 2, "--".into());
    }
    words
}

pub async fn run(words: Vec<String>, as_json: bool) -> ExitCode {
    let arguments = Arguments::parse(&words);
    let as_json = as_json || arguments.as_ref().is_ok_and(|arguments| arguments.has("json"));
    let code = async { execute(arguments?, as_json).await }.await.unwrap_or_else(|Stop { code, error }| {
        exit::tell(&error, code as u8, as_json);
        code
    });
    ExitCode::from(code as u8)
}

async fn execute(arguments: Arguments, as_json: bool) -> Result<Code, Stop> {
    let out = &mut BufWriter::new(io::stdout());
    if arguments.wants_help() {
        out.write_all(distcp::USAGE.as_bytes()).map_err(unwritten)?;
        return Ok(Code::Done);
    }
    let (began, is_dry) = (Instant::now(), arguments.has("dry-run"));
    let run = scope::watch(|progress, interrupt| async move { distcp::run(arguments, progress, &interrupt).await });
    let Ended { code, source, target, report, counters } = run.await??;
    let finished = Finished { source, target, report, elapsed: began.elapsed() };
    if is_dry {
        copy_command::print(out, &finished, true, code as u8, as_json)?;
        return Ok(code);
    }
    let deferred = finished.report.counts.deferred.get();
    if as_json {
        let counters = Map::from_iter(counters.iter().map(|(counter, value)| (counter.key().into(), json!(value))));
        let fields =
            json!({ "counters": counters, "deleted": finished.report.counts.deleted.get(), "deferred": deferred });
        json::report(out, &finished, code as u8, fields, None::<(_, std::iter::Empty<_>)>)?;
        out.flush().map_err(unwritten)?;
    } else {
        summary::print_failures(&finished)?;
        summary::print_not_kept(&finished);
    }
    summary::print_error(&finished.report);
    let counts = &finished.report.counts;
    let notes = [
        (counts.deleted.get(), "deleted"),
        (counts.vanished.get(), "gone before their turn"),
        (deferred, "over the limit, and left for another run"),
    ];
    for (count, what) in notes.into_iter().filter(|(count, _)| *count > 0) {
        log::line(format_args!("howdah: {} {what}", summary::count(count, "file", "files")));
    }
    let today = counters.iter().map(|(counter, value)| format!("\n\t\t{}={value}", counter.title()));
    let old = counters.iter().filter(|(counter, _)| counter.is_old());
    let old = old.map(|(counter, value)| format!("\n\t\t{}={value}", counter.key()));
    log::line(format_args!("\tDistCp Counters{}", today.chain(old).collect::<String>()));
    Ok(code)
}
