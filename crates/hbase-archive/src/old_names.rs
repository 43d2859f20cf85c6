//! The times that an older job's chunk stands for, by its name.

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};

use crate::Span;

pub(crate) fn is_packed(path: &str) -> bool {
    [".tar.gz", ".tgz"].iter().any(|suffix| path.to_lowercase().ends_with(suffix))
}

/// Two times of six numbers each, with any kind of dash between the numbers.
pub(crate) fn wall_times(path: &str) -> Option<[DateTime; 2]> {
    let name = path.rsplit('/').next()?;
    let numbers = Vec::from_iter(name.split(|it: char| !it.is_ascii_digit()).filter(|it| !it.is_empty()));
    let time = |numbers: &[&str]| DateTime::strptime("%Y %m %d %H %M %S", numbers.join(" ")).ok();
    let (start, end) = numbers.last_chunk::<12>()?.split_at(6);
    // Some jobs name a chunk's last second.
    let end = time(end).and_then(|end| end.checked_add(jiff::Span::new().seconds(i8::from(end.second() == 59))).ok());
    Some([time(start)?, end?])
}

/// The shortest span that the names can mean and that holds `cells`. What a longer one would add is then still due.
pub(crate) fn span_of([start, end]: [DateTime; 2], zone: &TimeZone, cells: Option<Span>) -> Option<Span> {
    let moments = |time| {
        let ambiguous = zone.to_ambiguous_timestamp(time);
        let earlier = matches!(ambiguous.offset(), AmbiguousOffset::Fold { .. }).then(|| ambiguous.earlier());
        earlier.into_iter().chain([ambiguous.later()]).flatten().map(|it| it.as_millisecond())
    };
    let spans = moments(start).flat_map(|start| moments(end).map(move |end| start..end));
    let fits =
        |span: &Span| span.start <= span.end && cells.iter().all(|it| span.start <= it.start && it.end <= span.end);
    spans.filter(fits).min_by_key(|span| (span.is_empty(), span.end - span.start))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grid::tests::{NEW_YORK, time};

    fn span(name: &str, cells: &[&str]) -> Option<Span> {
        let cells = cells.first().zip(cells.last()).map(|(oldest, newest)| time(oldest)..time(newest) + 1);
        span_of(wall_times(name)?, &TimeZone::posix(NEW_YORK).unwrap(), cells)
    }

    #[test]
    fn a_name_is_read_whatever_its_dashes() {
        for name in [
            "2021–01–02/2021–01–02–07–00–00TO2021–01–02–08–00–00.tar.gz",
            "t2_2021-01-02T07:00:00_to_2021-01-02T08:00:00.tgz",
            "2021-01-02-07-00-00TO2021-01-02-07-59-59.tar.gz",
        ] {
            assert_eq!(span(name, &[]), Some(time("2021-01-02T12:00Z")..time("2021-01-02T13:00Z")), "{name}");
        }
        assert_eq!(span("2021-01-02/backup.tar.gz", &[]), None);
    }

    #[test]
    fn the_cells_say_which_of_two_times_is_meant_and_whether_the_zone_is_right() {
        let name = "2021-11-07-01-00-00TO2021-11-07-02-00-00.tar.gz";
        let hours = |cells| span(name, cells).map(|it| (it.end - it.start) / 3_600_000);
        assert_eq!(hours(&["2021-11-07T06:30Z"]), Some(1));
        assert_eq!(hours(&["2021-11-07T05:30Z", "2021-11-07T06:30Z"]), Some(2));
        assert_eq!(hours(&["2021-11-07T01:30Z"]), None);
        let twice = span("2021-11-07-01-00-00TO2021-11-07-01-00-00.tar.gz", &[]);
        assert_eq!(twice, Some(time("2021-11-07T05:00Z")..time("2021-11-07T06:00Z")));
    }
}
