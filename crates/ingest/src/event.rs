//! Events. From the wire to the log to an Avro file they keep one form, which is Flume's: a map of headers, then a body.

use crate::avro;

/// The start of the year 9999, which no time zone takes past what a date can hold.
const LATEST_TIME: i64 = 253_370_764_800_000;

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub encoded: &'a [u8],
    pub body: &'a [u8],
    timestamp: Option<&'a [u8]>,
}

/// Events that are acknowledged together.
#[derive(Default)]
pub struct Batch(Vec<u8>);

impl<'a> Event<'a> {
    pub fn take(input: &mut &'a [u8]) -> Option<Event<'a>> {
        let (all, mut timestamp) = (*input, None);
        avro::take_map(input, |name, value| {
            if name == b"timestamp" {
                timestamp = Some(value);
            }
        })?;
        let body = avro::take_bytes(input)?;
        Some(Event { encoded: &all[..all.len() - input.len()], body, timestamp })
    }

    pub fn all(mut encoded: &'a [u8]) -> impl Iterator<Item = Event<'a>> {
        std::iter::from_fn(move || Event::take(&mut encoded))
    }

    pub fn for_each_header(&self, header: impl FnMut(&'a [u8], &'a [u8])) {
        avro::take_map(&mut { self.encoded }, header);
    }

    /// Empty if it has none.
    pub fn header(&self, wanted: &str) -> &'a [u8] {
        let mut found = &[][..];
        self.for_each_header(|name, value| {
            if name == wanted.as_bytes() {
                found = value;
            }
        });
        found
    }

    /// In milliseconds since 1970.
    pub fn time(&self, arrived: i64) -> i64 {
        let own = self.timestamp.and_then(|text| str::from_utf8(text.trim_ascii()).ok()?.parse().ok());
        own.filter(|time| (1..LATEST_TIME).contains(time)).unwrap_or(arrived)
    }
}

impl Batch {
    pub fn with_capacity(bytes: usize) -> Batch {
        Batch(Vec::with_capacity(bytes))
    }

    pub fn push(&mut self, event: Event) {
        self.0.extend_from_slice(event.encoded);
    }

    pub fn add(&mut self, headers: &[(&str, &[u8])], body: &[u8]) {
        avro::put_map(&mut self.0, headers);
        avro::put_bytes(&mut self.0, body);
    }

    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        Event::all(&self.0)
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// In milliseconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_with_no_usable_time_has_that_of_its_arrival() {
        for (text, time) in
            [("12", 12), (" 12\r", 12), ("", 7), ("now", 7), ("0", 7), ("-5", 7), ("1.5", 7), ("999999999999999", 7)]
        {
            let mut batch = Batch::default();
            batch.add(&[("timestamp", text.as_bytes())], b"");
            assert_eq!(batch.events().next().unwrap().time(7), time, "{text:?}");
        }
    }
}
