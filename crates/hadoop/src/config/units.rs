//! Hadoop's spellings of numbers, sizes and times.

use std::time::Duration;

pub(super) fn hexadecimal(text: &str) -> Option<i64> {
    let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let digits = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X"))?;
    i64::from_str_radix(digits, 16).ok()?.checked_mul(sign)
}

/// Such as `134217728` or `128m`.
pub fn size(text: &str) -> Option<u64> {
    let (count, suffix) = split_suffix(text)?;
    let power = ["", "k", "m", "g", "t", "p", "e"].iter().position(|known| *known == suffix)?;
    count.checked_mul(1 << (10 * power))
}

pub(super) fn duration(text: &str, bare_unit: Duration) -> Option<Duration> {
    let (count, suffix) = split_suffix(text)?;
    let unit = match suffix.as_str() {
        "" => bare_unit,
        "ns" => Duration::from_nanos(1),
        "us" => Duration::from_micros(1),
        "ms" => Duration::from_millis(1),
        "s" => Duration::from_secs(1),
        "m" => Duration::from_mins(1),
        "h" => Duration::from_hours(1),
        "d" => Duration::from_hours(24),
        _ => return None,
    };
    let nanos = unit.as_nanos().checked_mul(count.into())?;
    (nanos <= Duration::MAX.as_nanos()).then(|| Duration::from_nanos_u128(nanos))
}

fn split_suffix(text: &str) -> Option<(u64, String)> {
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    Some((digits.parse().ok()?, text[digits.len()..].to_ascii_lowercase()))
}
