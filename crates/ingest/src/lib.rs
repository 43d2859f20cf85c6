//! Takes in events and files, and writes each to several stores exactly once.
//!
//! Listeners put events in one log, which also decides the file that each belongs to. The spool links files into a queue
//! for each destination. Every destination then works alone: it stages, notes a promise on the local disk, and renames.

mod avro;
mod data;
mod deliver;
mod disk;
mod event;
mod format;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod listen;
mod log;
mod names;
mod pattern;
mod roster;
mod router;
mod service;
mod settings;
mod slate;
mod spool;
mod status;
mod threads;

pub use deliver::probe;
pub use format::{Compression, Format, Style};
pub use pattern::{Clock, Pattern};
pub use roster::{Backlog, detach};
pub use service::Ingest;
pub use settings::{Destination, Layout, Limits, Listeners, Roll, Settings, Spool};
pub use status::{Damage, DestinationStatus, Status};
