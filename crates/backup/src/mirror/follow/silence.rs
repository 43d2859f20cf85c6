//! Notices a NameNode that does not answer. Following waits minutes for one, and people should know before then.

use std::convert::Infallible;
use std::time::Duration;

use store::{Detail, ErrorKind, Place};
use tokio::time::{sleep, timeout};

const TIME_BETWEEN_QUESTIONS: Duration = Duration::from_secs(5);
/// A failover is over by then.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// Tells when a silence begins, and when it ends.
pub(super) async fn listen([source, mirror]: [&Place; 2], tell: impl Fn(Option<String>)) -> Infallible {
    let mut was_silent = false;
    loop {
        sleep(TIME_BETWEEN_QUESTIONS).await;
        let (of_source, of_mirror) = tokio::join!(silence_of(source), silence_of(mirror));
        let silence = of_source.or(of_mirror);
        if std::mem::replace(&mut was_silent, silence.is_some()) != was_silent {
            tell(silence);
        }
    }
}

async fn silence_of(place: &Place) -> Option<String> {
    match timeout(LONGEST_SILENCE, place.stat(Detail::Brief)).await {
        Ok(answer) => answer.err().filter(|error| error.kind == ErrorKind::Unreachable).map(|error| error.to_string()),
        Err(_) => Some(format!("{place}: its NameNode does not answer; following goes on when it does")),
    }
}
