//! Runs jobs when they are due, remembers how they went, and tells people.
//!
//! What a job does is a [`Work`], of which nothing here knows more than how it ended. When it is due, and what is wrong
//! with it, are pure functions of its `Memory` and the time.

mod agenda;
mod apart;
mod budget;
mod clock;
mod history;
mod home;
mod ingests;
mod job;
mod memory;
mod notify;
mod readiness;
mod run;
mod schedule;
mod seat;
mod service;
mod status;
mod survey;
mod trouble;
pub mod web;

pub use budget::Budget;
pub use clock::Clock;
pub use home::Home;
pub use ingests::ShownIngest;
pub use job::{Job, Outcome, Peril, Point, Task, Triggers, Work};
pub use memory::{Following, Waiting};
pub use notify::{Channels, Messenger, Webhook, one_line};
pub use readiness::Readiness;
pub use run::{Counters, FailedPath, Run, Verdict};
pub use schedule::Schedule;
pub use service::{Plan, Service};
pub use status::{JobStatus, Objective, Overview, Running, Total};
pub use survey::{Survey, survey};
pub use trouble::Alert;
