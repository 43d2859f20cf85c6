//! Asks several servers at once, and waits only so long for the last of them.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, timeout_at};

use crate::{Error, ErrorKind, Result};

/// Once enough servers have answered, the others have this long.
const GRACE: Duration = Duration::from_secs(1);

/// The answers, and why there are no more. A server that is hung holds this up only until `enough` others have answered.
pub(super) async fn gather<T>(
    asked: impl Iterator<Item = impl Future<Output = Result<T>>>,
    enough: impl Fn(&[T]) -> bool,
) -> (Vec<T>, Vec<Error>) {
    let (mut asked, mut answers, mut errors, mut deadline) = (FuturesUnordered::from_iter(asked), vec![], vec![], None);
    loop {
        let next = match deadline {
            Some(deadline) => timeout_at(deadline, asked.next()).await,
            None => Ok(asked.next().await),
        };
        match next {
            Ok(Some(Ok(answer))) => answers.push(answer),
            Ok(Some(Err(error))) => errors.push(error),
            Ok(None) | Err(_) => break,
        }
        deadline = deadline.or_else(|| enough(&answers).then(|| Instant::now() + GRACE));
    }
    let late = ErrorKind::Unreachable.saying("a server is slow to answer; check that none is hung");
    errors.extend(std::iter::repeat_n(late, asked.len()));
    (answers, errors)
}

/// A refusal tells more than a server that is down.
pub(super) fn together(mut errors: Vec<Error>, if_none: &str) -> Error {
    errors.sort_by_key(|error| (error.kind == ErrorKind::Unreachable, error.text.clone()));
    errors.dedup_by(|a, b| a.text == b.text);
    let text = Vec::from_iter(errors.iter().map(|error| error.text.as_str())).join("\n  ");
    errors.first().map_or(ErrorKind::Unreachable.saying(if_none), |first| first.kind.saying(text))
}
