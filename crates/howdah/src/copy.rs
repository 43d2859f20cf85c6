//! `howdah copy`.

use std::ffi::OsString;
use std::io::{self, BufWriter, Read};
use std::num::NonZeroU64;

use copy::{Mode, Options};
use store::Result;

use crate::exit::{Exit, invalid};
use crate::on_yarn::{Leg, Placement, Trip};
use crate::report;
use crate::scope::{Scope, with_list};

/// Of `--files-from`, on YARN.
const LONGEST_LIST: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct Arguments {
    /// A directory or file: hdfs://HOST:PORT/PATH, hdfs://NAMESERVICE/PATH or a local path
    #[arg(value_name = "SRC")]
    source: OsString,

    /// The copy's own name, whether or not it exists. A slash at the end changes nothing
    #[arg(value_name = "DST")]
    target: OsString,

    /// After a clean copy, delete what only DST has; into the trash where there is one
    #[arg(long)]
    delete: bool,

    /// Let --delete remove over half of DST, or all of it if SRC is empty
    #[arg(long, requires = "delete")]
    allow_mass_delete: bool,

    /// Repeat passes until one finds nothing to do, and fail if none of this many does [default: 10]
    #[arg(long, value_name = "PASSES", num_args = 0..=1, require_equals = true, default_missing_value = "10")]
    #[arg(value_parser = clap::value_parser!(u64).range(2..))]
    until_stable: Option<u64>,

    /// Show what would change, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,

    /// Start even if DST seems to lack the space, as one that compresses may
    #[arg(long)]
    no_space_check: bool,

    /// Let files from an encryption zone be stored where they are not encrypted
    #[arg(long)]
    allow_decrypt: bool,

    /// Copy under /.reserved/raw without proving that DST's KMS has the same keys
    #[arg(long)]
    no_key_check: bool,

    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    placement: Placement,
}

impl Arguments {
    pub fn trip(&self) -> Result<Option<Trip>> {
        let Some(berths) = self.placement.berths()?.filter(|_| !self.dry_run) else { return Ok(None) };
        let [from, to] = self.scope.sides_for([&self.source, &self.target])?;
        let url = |typed: &OsString| [typed.to_string_lossy().into_owned()];
        let legs = [Leg::new(&url(&self.source), from)?, Leg::new(&url(&self.target), to)?];
        let whole = |lines: &mut dyn Read| {
            let mut bytes = Vec::new();
            lines.take(LONGEST_LIST + 1).read_to_end(&mut bytes).map_err(invalid)?;
            if bytes.len() as u64 > LONGEST_LIST { Err(invalid("it is over 1 GiB; split it")) } else { Ok(bytes) }
        };
        let list = self.scope.files_from.as_deref().map(|file| with_list(file, whole)).transpose()?;
        Ok(Some(Trip { list, ..Trip::new("copy", berths, legs) }))
    }
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let options = Options {
        mode: if arguments.dry_run { Mode::DryRun } else { Mode::Copy },
        until_stable: arguments.until_stable.and_then(NonZeroU64::new),
        delete: arguments.delete,
        allow_mass_delete: arguments.allow_mass_delete,
        skip_space_check: arguments.no_space_check,
        allow_decrypt: arguments.allow_decrypt,
        skip_key_check: arguments.no_key_check,
        ..Options::default()
    };
    let finished = arguments.scope.run([&arguments.source, &arguments.target], options).await?;
    let exit = Exit::of_report(&finished.report);
    report::print(&mut BufWriter::new(io::stdout()), &finished, arguments.dry_run, exit as u8, as_json).map(|()| exit)
}
