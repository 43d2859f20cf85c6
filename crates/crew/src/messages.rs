//! What a master and a worker say to each other. Both run the same binary, so nothing here has a version.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use store::{Error, ErrorKind, Result};

#[derive(Serialize, Deserialize)]
pub(crate) struct Hello {
    pub name: String,
    pub host: String,
    pub capacity: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Welcome {
    /// After so long without a word, the master gives a worker up.
    pub patience: Duration,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order<'a> {
    /// The next slice of a shift's briefing. A whole one would be copied into each connection's buffer.
    Brief {
        shift: u64,
        #[serde(with = "serde_bytes")]
        slice: &'a [u8],
    },
    /// With `draw`, the shift's bytes are limited, and are asked for in portions of that size.
    Begin {
        shift: u64,
        trade: &'a str,
        draw: Option<usize>,
    },
    End {
        shift: u64,
    },
    Task {
        shift: u64,
        task: u64,
        #[serde(with = "serde_bytes")]
        body: &'a [u8],
    },
    Cancel {
        task: u64,
    },
    Grant {
        shift: u64,
    },
    Echo {
        sent: Duration,
    },
    Notice(#[serde(with = "serde_bytes")] &'a [u8]),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Word {
    Reply {
        task: u64,
        #[serde(with = "serde_bytes")]
        body: Vec<u8>,
    },
    /// `moved` is the bytes of all its tasks so far.
    Done {
        task: u64,
        outcome: Result<()>,
        moved: u64,
    },
    Draw {
        shift: u64,
        bytes: usize,
    },
    /// With the time by the worker's clock.
    Ping {
        sent: Duration,
    },
    Log(String),
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(message).expect("every message has a known length")
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    let malformed =
        |error| Error::new(ErrorKind::Invalid, format!("a message cannot be read ({error}); use one howdah"));
    postcard::from_bytes(bytes).map_err(malformed)
}
