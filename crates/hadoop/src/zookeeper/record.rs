//! The bodies of calls and replies.

use bytes::{Buf, Bytes, TryGetError};

#[derive(Clone, Default)]
pub struct Record(pub(super) Vec<u8>);

#[derive(Clone, Copy)]
pub struct Stat {
    pub version: i32,
    /// The session, if the node ends with one.
    pub owner: i64,
}

impl Record {
    pub fn call(id: i32, operation: i32, body: &Record) -> Record {
        Record::default().int(id).int(operation).then(body)
    }

    pub fn int(self, number: i32) -> Record {
        self.raw(&number.to_be_bytes())
    }

    pub fn long(self, number: i64) -> Record {
        self.raw(&number.to_be_bytes())
    }

    pub fn flag(self, flag: bool) -> Record {
        self.raw(&[flag.into()])
    }

    pub fn bytes(self, bytes: impl AsRef<[u8]>) -> Record {
        self.int(bytes.as_ref().len() as i32).raw(bytes.as_ref())
    }

    pub fn then(self, other: &Record) -> Record {
        self.raw(&other.0)
    }

    fn raw(mut self, bytes: &[u8]) -> Record {
        self.0.extend(bytes);
        self
    }
}

impl Stat {
    pub fn parse(mut reply: Bytes) -> Result<Stat, TryGetError> {
        let (_changes, _times) = (reply.try_get_u128()?, reply.try_get_u128()?);
        let (version, _other_versions, owner) = (reply.try_get_i32()?, reply.try_get_u64()?, reply.try_get_i64()?);
        Ok(Stat { version, owner })
    }
}

/// A length of -1 stands for none.
pub fn take_bytes(reply: &mut Bytes) -> Result<Bytes, TryGetError> {
    let (requested, available) = (reply.try_get_i32()?.max(0) as usize, reply.len());
    if requested <= available { Ok(reply.split_to(requested)) } else { Err(TryGetError { requested, available }) }
}

/// The code that a reply to [`MULTI`](super::MULTI) failed with, or zero.
pub fn first_failure(mut reply: Bytes) -> Result<i32, TryGetError> {
    // If one change fails, every result is a code, and those before the cause are zero.
    while let (-1, 0, _) = (reply.try_get_i32()?, reply.try_get_u8()?, reply.try_get_i32()?) {
        match reply.try_get_i32()? {
            0 => {}
            code => return Ok(code),
        }
    }
    Ok(0)
}
