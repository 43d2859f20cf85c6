//! The one policy for pausing between tries.

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// Pauses that double from `first` to `longest`, until `patience` has passed since the first of them began.
///
/// Time spent on the tries between pauses counts too. The first try does not, however long it took.
#[derive(Clone, Debug)]
pub struct Backoff {
    next: Duration,
    longest: Duration,
    patience: Duration,
    began: Option<Instant>,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration, patience: Duration) -> Backoff {
        Backoff { next: first.min(longest), longest, patience, began: None }
    }

    /// Sleeps before another try, or returns false at once if patience is spent.
    pub async fn wait(&mut self) -> bool {
        let left = self.patience.saturating_sub(self.began.get_or_insert_with(Instant::now).elapsed());
        if left.is_zero() {
            return false;
        }
        // Jitter keeps callers that failed together from coming back together.
        let pause = self.next - (self.next / 2).mul_f64(fastrand::f64());
        sleep(pause.min(left)).await;
        self.next = self.next.saturating_mul(2).max(Duration::from_millis(1)).min(self.longest);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn pauses_grow_to_the_longest_and_end_with_patience() {
        let ms = Duration::from_millis;
        let mut backoff = Backoff::new(ms(100), ms(800), ms(10_000));
        let began = Instant::now();
        for nominal in [100, 200, 400, 800, 800] {
            let before = Instant::now();
            assert!(backoff.wait().await);
            assert!((ms(nominal / 2)..=ms(nominal + 1)).contains(&before.elapsed()));
        }
        while backoff.wait().await {}
        assert!((ms(10_000)..=ms(10_001)).contains(&began.elapsed()));
    }
}
