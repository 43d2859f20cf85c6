//! The numbers and messages that logs and store files are made of.

use prost::Message;
use prost::encoding::decode_varint;

/// Of a cell, an entry or a block, before and after it is expanded. A server takes no larger call.
pub(crate) const LARGEST_PART: usize = if cfg!(any(test, fuzzing)) { 1 << 20 } else { 1 << 30 };
const LARGEST_MESSAGE: usize = 1 << 20;

/// Why nothing more is read.
#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    NeedsMore,
    Ended,
    Malformed,
    /// It is written in a way that cannot be read here.
    Unsupported(&'static str),
}

pub(crate) fn take<'a>(input: &mut &'a [u8], count: usize) -> Result<&'a [u8], Stop> {
    if count > LARGEST_PART { Err(Stop::Malformed) } else { input.split_off(..count).ok_or(Stop::NeedsMore) }
}

pub(crate) fn varint(input: &mut &[u8]) -> Result<usize, Stop> {
    let stop = if input.len() < 10 { Stop::NeedsMore } else { Stop::Malformed };
    decode_varint(input).map(|number| number as usize).map_err(|_| stop)
}

pub(crate) fn number(input: &mut &[u8], size: usize) -> Result<u64, Stop> {
    Ok(take(input, size)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

pub(crate) fn delimited<T: Message + Default>(input: &mut &[u8]) -> Result<T, Stop> {
    let length = Some(varint(input)?).filter(|length| *length <= LARGEST_MESSAGE).ok_or(Stop::Malformed)?;
    T::decode(take(input, length)?).map_err(|_| Stop::Malformed)
}
