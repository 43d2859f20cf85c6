//! What a record did, and when.

use super::Edit;

const ADD: u8 = 0;
const RENAME_OLD: u8 = 1;
const DELETE: u8 = 2;
const MKDIR: u8 = 3;
const CLOSE: u8 = 9;
const RENAME: u8 = 15;
const SYMLINK: u8 = 17;
pub(super) const END_SEGMENT: u8 = 23;
pub(super) const START_SEGMENT: u8 = 24;
const CREATE_SNAPSHOT: u8 = 26;
const DELETE_SNAPSHOT: u8 = 27;
pub(super) const ALLOCATE_BLOCK_ID: u8 = 32;
const TRUNCATE: u8 = 46;

const WITH_INODE_IDS: i32 = -42;
const WITH_SNAPSHOT_TIMES: i32 = -66;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    /// These two change nothing in the namespace.
    BeginSegment,
    EndSegment,
    Create,
    MakeDirectory,
    Delete,
    Rename,
    AllocateBlock(i64),
    Other,
}

/// A path that ceased to be.
#[derive(Debug, PartialEq, Eq)]
pub struct Removal {
    pub path: String,
    /// If it was renamed.
    pub to: Option<String>,
}

/// What is left of a record's body.
pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    pub fn string(&mut self) -> Option<&'a [u8]> {
        let length = u16::from_be_bytes(self.fixed()?);
        self.0.split_off(..length.into())
    }
}

impl<'a> Edit<'a> {
    pub fn deed(&self) -> Deed {
        match self.opcode() {
            START_SEGMENT => Deed::BeginSegment,
            END_SEGMENT => Deed::EndSegment,
            ADD => Deed::Create,
            MKDIR => Deed::MakeDirectory,
            DELETE => Deed::Delete,
            RENAME | RENAME_OLD => Deed::Rename,
            ALLOCATE_BLOCK_ID => {
                Fields(self.body()).fixed().map_or(Deed::Other, |id| Deed::AllocateBlock(i64::from_be_bytes(id)))
            }
            _ => Deed::Other,
        }
    }

    /// From its first string on.
    fn fields(&self) -> Option<Fields<'a>> {
        let mut fields = Fields(self.body());
        if self.layout.is_of_hadoop1() {
            fields.count()?;
        } else if matches!(self.opcode(), ADD | CLOSE | MKDIR | SYMLINK) && self.layout.0 <= WITH_INODE_IDS {
            fields.fixed::<8>()?;
        }
        Some(fields)
    }

    /// In milliseconds, by the NameNode's clock. Many have none, and the times that a client sets do not count.
    pub fn time(&self) -> Option<i64> {
        let is_old = self.layout.is_of_hadoop1();
        let (strings, bytes) = match self.opcode() {
            ADD | CLOSE if is_old => (2, 0),
            ADD | CLOSE => (1, 2),
            DELETE | MKDIR => (1, 0),
            RENAME | RENAME_OLD | SYMLINK => (2, 0),
            CREATE_SNAPSHOT | DELETE_SNAPSHOT if self.layout.0 <= WITH_SNAPSHOT_TIMES => (2, 0),
            TRUNCATE => (3, 8),
            _ => return None,
        };
        let mut fields = self.fields()?;
        (0..strings).try_for_each(|_| fields.string().map(drop))?;
        fields.0.split_off(..bytes)?;
        if is_old {
            str::from_utf8(fields.string()?).ok()?.parse().ok()
        } else {
            fields.fixed().map(i64::from_be_bytes)
        }
    }

    pub fn removal(&self) -> Option<Removal> {
        let deed = Some(self.deed()).filter(|deed| matches!(deed, Deed::Delete | Deed::Rename))?;
        let mut fields = self.fields()?;
        let path = decode(fields.string()?);
        Some(Removal { path, to: fields.string().filter(|_| deed == Deed::Rename).map(decode) })
    }
}

/// Hadoop encodes each half of a surrogate pair by itself.
fn decode(bytes: &[u8]) -> String {
    let unit = |bytes: &[u8]| {
        let lead = bytes[0] & if bytes.len() == 1 { 0x7F } else { 0xFF >> bytes.len().min(7) };
        bytes[1..].iter().fold(u16::from(lead), |unit, byte| unit << 6 | u16::from(byte & 0x3F))
    };
    String::from_utf16_lossy(&Vec::from_iter(bytes.chunk_by(|_, next| next & 0xC0 == 0x80).map(unit)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_beyond_the_basic_plane_is_put_together_again() {
        assert_eq!(decode(b"/a\xc3\xa9\xe2\x82\xac\xed\xa0\xbd\xed\xb0\x98"), "/aé€🐘");
    }
}
