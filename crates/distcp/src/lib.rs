//! DistCp's arguments as a request to the copy engine, and the engine's report as DistCp's counters, log and exit code.

mod arguments;
mod atomic;
mod by_diff;
mod counters;
mod exit;
mod file_systems;
mod filters;
mod generic;
mod glob;
mod hazards;
mod itinerary;
mod job;
mod layout;
mod ledger;
mod options;
mod recheck;
mod sidecars;
mod sieve;
mod sources;
mod track;

pub use arguments::{Arguments, USAGE};
pub use counters::Counter;
pub use exit::{Code, Stop};
pub use itinerary::{Aboard, Departure, Itinerary};
pub use job::{Ended, run};
pub use sieve::unpack_test;
