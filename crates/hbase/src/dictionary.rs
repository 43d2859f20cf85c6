//! The dictionaries of a compressed log, or of a block's tags. When one is full, a new word takes the number of the least recently used.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::decoding::{Stop, number, take, varint};

const NEW_WORD: u64 = 0xff;

pub(crate) struct Dictionary {
    capacity: usize,
    /// Each with when it was last used.
    words: Vec<(Bytes, u64)>,
    by_use: BTreeMap<u64, usize>,
    clock: u64,
    /// What each change since the last whole entry has replaced.
    undo: Vec<(usize, Option<(Bytes, u64)>)>,
}

impl Dictionary {
    pub fn new(capacity: usize) -> Dictionary {
        Dictionary { capacity, words: Vec::new(), by_use: BTreeMap::new(), clock: 0, undo: Vec::new() }
    }

    /// It is given by its number, or in full.
    pub fn word(&mut self, input: &mut &[u8]) -> Result<Bytes, Stop> {
        match number(input, 1)? {
            high if high != NEW_WORD => self.get((high << 8 | number(input, 1)?) as usize).ok_or(Stop::Malformed),
            _ => {
                let word = Bytes::copy_from_slice(varint(input).and_then(|length| take(input, length))?);
                self.add(word.clone());
                Ok(word)
            }
        }
    }

    /// Each is a word. `length` is that of all as a cell has them.
    pub fn tags(&mut self, input: &mut &[u8], length: usize) -> Result<Vec<u8>, Stop> {
        let (mut tags, length) = (Vec::new(), usize::from(u16::try_from(length).map_err(|_| Stop::Malformed)?));
        while tags.len() < length {
            let tag = self.word(input)?;
            tags.extend((tag.len() as u16).to_be_bytes().into_iter().chain(tag));
        }
        if tags.len() == length { Ok(tags) } else { Err(Stop::Malformed) }
    }

    fn get(&mut self, number: usize) -> Option<Bytes> {
        let word = self.words.get(number)?.0.clone();
        self.touch(number, word.clone());
        Some(word)
    }

    fn add(&mut self, word: Bytes) {
        let oldest = self.by_use.values().next().copied().filter(|_| self.words.len() == self.capacity);
        if !word.is_empty() {
            self.touch(oldest.unwrap_or(self.words.len()), word);
        }
    }

    fn touch(&mut self, number: usize, word: Bytes) {
        self.clock += 1;
        let old = self.set(number, Some((word, self.clock)));
        self.undo.push((number, old));
    }

    /// Only the last can be added or removed.
    fn set(&mut self, number: usize, new: Option<(Bytes, u64)>) -> Option<(Bytes, u64)> {
        self.by_use.extend(new.as_ref().map(|(_, used)| (*used, number)));
        let old = match (self.words.get_mut(number), new) {
            (Some(old), Some(new)) => Some(std::mem::replace(old, new)),
            (None, Some(new)) => (self.words.push(new), None).1,
            (_, None) => self.words.pop(),
        };
        old.inspect(|(_, used)| _ = self.by_use.remove(used))
    }

    /// An entry that is cut off is read again when there is more of it.
    pub fn settle(&mut self, is_kept: bool) {
        while let Some((number, old)) = self.undo.pop() {
            if !is_kept {
                self.set(number, old);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_word_goes_and_a_cut_entry_leaves_no_trace() {
        let mut dictionary = Dictionary::new(2);
        ["a", "", "b"].into_iter().for_each(|word| dictionary.add(word.into()));
        dictionary.get(0);
        dictionary.settle(true);
        ["x", "y", "z"].into_iter().for_each(|word| dictionary.add(word.into()));
        dictionary.settle(false);
        dictionary.add("c".into());
        assert_eq!([0, 1].map(|number| dictionary.get(number).unwrap()), ["a", "c"]);
    }
}
