//! What leads from one snapshot of a directory to another, as `hdfs snapshotDiff` shows it.

use std::ffi::OsStr;
use std::io::{self, BufWriter, Write};

use backup::Choice;
use serde_json::json;
use store::{Difference, Place, Result};

use crate::exit::{Exit, unwritten};
use crate::jobs::Named;
use crate::points::{Opened, difference_json, difference_line};
use crate::side::Side;

/// The trees of two points, and if it is `wanted`, what leads from one to the other.
pub async fn of_points(
    named: Named,
    side: &Side,
    names: [&OsStr; 2],
    is_wanted: bool,
) -> Result<((Place, Place), Option<Vec<Difference>>)> {
    let opened = Opened::new(named, side, None).await?;
    let [a, b] = names.map(|name| Choice::Named(name.display().to_string()).among(&opened.points));
    let (a, b) = (a?, b?);
    let differences = if is_wanted { opened.archive.differences(&a, &b).await? } else { None };
    Ok(((a.tree, b.tree), differences))
}

pub fn print((a, b): &(Place, Place), mut differences: Vec<Difference>, as_json: bool) -> Result<Exit> {
    differences.sort_by(|a, b| (a.path().as_bytes(), b.mark()).cmp(&(b.path().as_bytes(), a.mark())));
    let (out, exit) =
        (&mut BufWriter::new(io::stdout()), if differences.is_empty() { Exit::Done } else { Exit::Failed });
    let written = if as_json {
        let differences = Vec::from_iter(differences.iter().map(difference_json));
        let (source, target) = (a.to_string(), b.to_string());
        writeln!(
            out,
            "{}",
            json!({ "source": source, "target": target, "exit_code": exit as u8, "differences": differences })
        )
    } else {
        differences.iter().try_for_each(|difference| writeln!(out, "{}", difference_line(difference)))
    };
    written.and_then(|()| out.flush()).map_err(unwritten).map(|()| exit)
}
