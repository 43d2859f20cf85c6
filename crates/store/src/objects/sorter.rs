//! Sorts more items than are to be held in memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) type Sorted<T> = Box<dyn Iterator<Item = io::Result<T>> + Send>;

pub(super) struct Sorter<T> {
    most_held: usize,
    held: Vec<T>,
    /// Sorted runs, one item a line, in a file that has no name.
    spilled: Option<Arc<File>>,
    runs: Vec<Range<u64>>,
}

struct Run(Arc<File>, Range<u64>);

impl Read for Run {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Run(file, left) = self;
        let most = (left.end - left.start).min(buffer.len() as u64) as usize;
        file.read_at(&mut buffer[..most], left.start).inspect(|count| left.start += *count as u64)
    }
}

impl<T: Ord + Serialize + DeserializeOwned + Send + 'static> Sorter<T> {
    pub fn new(most_held: usize) -> Sorter<T> {
        Sorter { most_held, held: Vec::new(), spilled: None, runs: Vec::new() }
    }

    pub fn push(&mut self, item: T) -> io::Result<()> {
        self.held.push(item);
        if self.held.len() < self.most_held {
            return Ok(());
        }
        self.held.sort();
        let mut lines = Vec::new();
        for item in self.held.drain(..) {
            serde_json::to_writer(&mut lines, &item)?;
            lines.push(b'\n');
        }
        let file = match &mut self.spilled {
            Some(file) => file,
            none => none.insert(Arc::new(tempfile::tempfile()?)),
        };
        file.write_all(&lines)?;
        let start = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(start..start + lines.len() as u64);
        Ok(())
    }

    pub fn finish(mut self) -> Sorted<T> {
        self.held.sort();
        let held: Sorted<T> = Box::new(self.held.into_iter().map(Ok));
        let Some(file) = self.spilled else { return held };
        let read = |run| -> Sorted<T> {
            Box::new(BufReader::new(Run(file.clone(), run)).lines().map(|line| Ok(serde_json::from_str(&line?)?)))
        };
        let runs = self.runs.into_iter().map(read).chain([held]);
        // An error comes first, so that nothing is given out past a run that cannot be read.
        Box::new(runs.kmerge_by(|a, b| match (a, b) {
            (Ok(a), Ok(b)) => a < b,
            _ => b.is_ok(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_spilled_comes_back_in_order() {
        for count in [0, 6, 7, 8, 5000] {
            let mut items: Vec<String> = (0..count).map(|n| format!("{}\n", n * 7919 % 1009)).collect();
            let mut sorter = Sorter::new(7);
            items.iter().for_each(|item| sorter.push(item.clone()).unwrap());
            items.sort();
            assert_eq!(sorter.finish().collect::<io::Result<Vec<_>>>().unwrap(), items);
        }
    }

    #[test]
    fn a_run_that_cannot_be_read_is_an_error_before_anything_that_it_might_precede() {
        let mut sorter = Sorter::new(2);
        [1, 2, 3, 4, 5].into_iter().for_each(|item| sorter.push(item).unwrap());
        sorter.spilled.as_ref().unwrap().write_all_at(b"x", 2).unwrap();
        assert_eq!(Vec::from_iter(sorter.finish().map(Result::ok).take(2)), [Some(1), None]);
    }
}
