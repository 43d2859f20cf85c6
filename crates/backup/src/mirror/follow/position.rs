//! How far the source's events have been followed, so that the next start goes on from there.

use copy::Tenure;
use serde::{Deserialize, Serialize};
use store::{Cursor, ErrorKind, Name, Place, Result};

use crate::mirror::records;
use crate::names::Snapshot;

#[derive(Serialize, Deserialize)]
pub(super) struct Position {
    /// Of the mirror's newest snapshot. A backup that has begun since has a higher one.
    pub number: u64,
    /// All before it is in the mirror, but for what is `owed` or held back.
    pub cursor: Cursor,
    pub millis: i64,
    pub owed: Vec<String>,
    /// Renames up to this edit may have been made, and to make one twice would move something else.
    pub renamed: i64,
}

fn place(live: &Place) -> Place {
    super::directory(live).child(&Name::own("position.json"))
}

impl Position {
    /// Without one, a snapshot diff tells what has happened since the point.
    pub async fn read(live: &Place, reference: Snapshot) -> Result<Option<Position>> {
        match records::read::<Position>(&place(live)).await {
            Err(error) if error.kind == ErrorKind::Corrupt => Ok(None),
            position => Ok(position?.filter(|it| it.number == reference.number)),
        }
    }

    pub async fn write(&self, live: &Place, tenure: &Tenure) -> Result<()> {
        records::write(&place(live), self, Some(tenure)).await
    }
}
