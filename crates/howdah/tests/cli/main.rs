//! howdah as its users run it, on real clusters, with Java's client as the judge.
//!
//! This is one program, so that its tests can share clusters.

mod clusters;
mod command;
mod erasure;
mod erasure_faults;
mod first_copy;
mod mount_tables;
mod running;
mod security;
