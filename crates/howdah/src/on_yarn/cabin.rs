//! What a command finds when it runs in a container, in place of the client's files and signals.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use copy::{CancellationToken, Crew, Progress};
use jiff::Timestamp;
use store::Credentials;

use super::luggage::Papers;
use crate::log;
use crate::side::Side;

const PATIENCE_KEY: &str = "howdah.yarn.worker.timeout.ms";
const USUAL_PATIENCE: Duration = Duration::from_secs(30);

static CABIN: OnceLock<Cabin> = OnceLock::new();

pub struct Cabin {
    pub papers: Papers,
    pub crew: Crew,
    pub progress: Arc<Progress>,
    pub interrupt: CancellationToken,
}

pub(super) fn move_in(papers: Papers) -> &'static Cabin {
    let config = Side::carried(&papers.sides[papers.host_side]).config();
    let patience = config.and_then(|it| it.timeout(PATIENCE_KEY, USUAL_PATIENCE)).unwrap_or(USUAL_PATIENCE);
    let (crew, (progress, interrupt)) =
        (Crew::new(papers.workers, patience, |line| log::line(line)), Default::default());
    CABIN.get_or_init(|| Cabin { papers, crew, progress, interrupt })
}

/// Nothing outside YARN.
pub fn get() -> Option<&'static Cabin> {
    CABIN.get()
}

/// What "3 hours ago" counts from, however long a queue has kept the command waiting.
pub fn now() -> Timestamp {
    get().and_then(|cabin| Timestamp::from_millisecond(cabin.papers.typed_at).ok()).unwrap_or_else(Timestamp::now)
}

pub fn crew() -> Option<Crew> {
    Some(get()?.crew.clone())
}

impl Cabin {
    pub fn sides(&self) -> [Side; 2] {
        self.papers.sides.each_ref().map(Side::carried)
    }
}
