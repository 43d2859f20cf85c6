//! Hands tasks to workers in other processes. It knows neither what the tasks are nor who starts the workers.
//!
//! The master opens a [`Shift`] with a briefing, hires a [`Hand`] for each task, and hears its [`Replies`]. A worker says
//! how much it can carry, and gets a task whenever it has room. A lost task is its caller's to fence and to give again.

mod channel;
mod logbook;
mod master;
mod messages;
mod roster;
mod shift;
mod worker;

pub use channel::{Channel, Key};
pub use logbook::Logbook;
pub use master::{Crew, Tally};
pub use messages::{decode, encode};
pub use roster::{FULL_LOAD, Need, STREAM, WorkerId};
pub use shift::{Hand, Heard, Losses, News, Pace, Replies, Shift};
pub use worker::{Errand, Post, Trade, Worker, Workshop};
