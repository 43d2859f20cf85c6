//! The service on a simulated clock, with work that only takes time and ends as it is told to.

mod alerts;
mod following;
mod rig;
mod sharing;
mod triggers;
