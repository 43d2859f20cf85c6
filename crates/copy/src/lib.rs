//! The copy engine.
//!
//! A walk merges the listings of two trees into a plan, which is a stream of operations. An executor applies the plan
//! to the target, or a rehearsal tells what it would do. Paths in plans and reports start at the top of the trees.

mod access;
mod aside;
mod bandwidth;
mod compare;
mod encryption;
mod execute;
mod filter;
mod guard;
mod job;
mod lock;
mod options;
mod plan;
mod preflight;
mod progress;
mod rehearse;
mod report;
mod run;
mod selection;
mod spool;
mod walk;

pub use compare::Attribute;
pub use filter::Filter;
pub use options::{Mode, Options};
pub use progress::{Counter, Progress};
pub use report::{Action, Change, Failure, NotKept, Report};
pub use run::run;
pub use selection::Selection;
pub use tokio_util::sync::CancellationToken;
