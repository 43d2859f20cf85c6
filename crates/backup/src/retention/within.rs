//! All points that are within some time of the newest.
//!
//! A point's age is the sum of the gaps between the points since. A step back counts as no time, and the longest gap is
//! left out, because it may be a jump of the clock.

use std::time::Duration;

use jiff::Timestamp;

/// How many of `times`, which are newest first.
pub(super) fn count(times: &[Timestamp], window: Duration) -> usize {
    let gaps = times.windows(2).map(|pair| Duration::try_from(pair[0].duration_since(pair[1])).unwrap_or_default());
    let ages = gaps.scan((Duration::ZERO, Duration::ZERO), |(sum, longest), gap| {
        (*sum, *longest) = (*sum + gap, gap.max(*longest));
        Some(*sum - *longest)
    });
    1 + ages.take_while(|age| *age <= window).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_long_gap_costs_nothing_and_a_step_back_takes_no_time() {
        for (hours, expected) in
            [(&[9, 8, 7, 6, 5, 4][..], 4), (&[9000, 8, 7, 6, 5, 4], 4), (&[2, 8, 7, 6, 5, 4], 5), (&[1], 1)]
        {
            let times: Vec<_> = hours.iter().map(|hour| Timestamp::from_second(hour * 3600).unwrap()).collect();
            assert_eq!(count(&times, Duration::from_secs(2 * 3600)), expected, "{hours:?}");
        }
    }
}
