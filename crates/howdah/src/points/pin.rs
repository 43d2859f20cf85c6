//! `howdah pin`.

use backup::Choice;
use serde_json::json;
use store::Result;

use super::Subject;
use crate::exit::Exit;
use crate::side::Side;
use crate::stdout::say_either;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,

    /// By its name or number, or `latest`
    point: String,

    /// Why it is kept, for `howdah points` to show
    #[arg(long, value_name = "TEXT", default_value = "asked for", conflicts_with = "remove")]
    reason: String,

    /// Lift its pin, so that retention may delete it
    #[arg(long)]
    remove: bool,

    /// Name the point, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    side: Side,
}

pub async fn run(
    Arguments { subject, point, reason, remove, dry_run, side }: Arguments,
    as_json: bool,
) -> Result<Exit> {
    let opened = subject.open(&side).await?;
    let point = Choice::Named(point).among(&opened.points)?;
    if !dry_run {
        opened.archive.pin(&point, (!remove).then_some(&reason)).await?;
    }
    let prefix = if dry_run { "dry run: " } else { "" };
    let report = json!({ "exit_code": 0, "dry_run": dry_run, "point": point.name, "pinned": !remove });
    let sentence = format!("{prefix}{} is {}", point.name, if remove { "no longer pinned" } else { "pinned" });
    say_either(as_json, report, sentence).map(|()| Exit::Done)
}
