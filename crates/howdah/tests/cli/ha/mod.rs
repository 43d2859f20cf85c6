//! High availability: copies from a nameservice, and `howdah ha` with real NameNodes.

mod copies;
mod daemons;
mod fencing;
mod migration;
pub mod rig;
mod soak;
mod upkeep;
