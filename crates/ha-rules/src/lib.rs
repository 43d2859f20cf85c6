//! A JournalNode's and a failover controller's rules, as state machines with no clock, network or disk of their own.
//!
//! The daemons drive them with real ones, and the simulations with seeded faults.

pub mod election;
pub mod journal;
mod rule;
