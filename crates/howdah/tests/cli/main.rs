//! howdah as its users run it, on real clusters, with Java's client as the judge.
//!
//! This is one program, so that its tests can share clusters.

mod attributes;
mod breakable;
mod bytes;
mod changes;
mod choosing;
mod clouds;
mod clusters;
mod command;
mod configuration;
mod conformance;
mod corruption;
mod crashes;
mod deletes;
mod diff;
mod distcp;
mod erasure;
mod erasure_faults;
mod faults;
mod ha;
mod in_place;
mod layout;
mod listings;
mod lists;
mod live;
mod lock;
mod ls;
mod mount_tables;
mod names;
mod overlap;
mod plain_user;
mod privacy;
mod progress;
mod quotas;
mod relay;
mod reports;
mod running;
mod security;
mod settings;
mod slips;
mod soak;
mod spot;
mod strict_target;
mod versions;
mod web;
