//! Numbers and times, as they are written for a person.

use bytesize::ByteSize;
use copy::Amount;
use indicatif::HumanCount;
use jiff::Timestamp;
use jiff::tz::TimeZone;

pub fn count(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", HumanCount(number), if number == 1 { one } else { many })
}

/// In this host's zone, which it names.
pub fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

pub fn length(seconds: u64) -> String {
    let (whole, unit, rest, small) = match seconds {
        0..60 => (seconds, "s", 0, ""),
        60..3600 => (seconds / 60, "min", seconds % 60, "s"),
        3600..172_800 => (seconds / 3600, "h", seconds / 60 % 60, "min"),
        _ => (seconds / 86_400, "d", seconds / 3600 % 24, "h"),
    };
    if rest == 0 { format!("{whole}{unit}") } else { format!("{whole}{unit} {rest}{small}") }
}

pub fn amount(Amount { files, bytes }: Amount) -> String {
    format!("{}, {}", count(files, "file", "files"), ByteSize(bytes))
}

/// The lines of a table, with each column as wide as its longest cell.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Vec<String> {
    let rows = Vec::from_iter(rows);
    let widths: [_; N] = std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line =
        |row: &[String; N]| String::from_iter(row.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}  ")));
    rows.iter().map(|row| line(row).trim_end().into()).collect()
}
