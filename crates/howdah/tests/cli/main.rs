//! howdah as its users run it, on real clusters, with Java's client as the judge.
//!
//! This is one program, so that its tests can share clusters.

mod clusters;
mod command;
mod first_copy;
mod running;
