//! Cancellation by the clock.

use std::future::poll_fn;
use std::panic::Location;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::error::{BoxError, Error, ErrorKind};
use super::lexical::open;
use super::node::{Node, Role};
use super::run::Run;

/// Runs `body`, and cancels it with all its scopes and tasks if it takes longer than `limit`.
///
/// Unlike `tokio::time::timeout`, it returns only when they have ended and cleaned up. The time
/// counts from the first poll. A value that the body returns is never thrown away for being late.
///
/// # Errors
/// [`ErrorKind::TimedOut`], which is a failure: a task that returns it does not end in silence.
/// Otherwise, the body's failure or the caller's cancellation.
///
/// # Panics
/// If polled outside a tokio runtime with timers.
///
/// ```
/// use std::time::Duration;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let reply: Result<String, _> = ironscope::timeout(Duration::from_millis(5), std::future::pending()).await;
/// assert_eq!(reply.unwrap_err().to_string(), "timed out after 5ms");
/// # }
/// ```
#[track_caller]
pub fn timeout<T>(
    limit: Duration,
    body: impl Future<Output = Result<T, BoxError>>,
) -> impl Future<Output = Result<T, Error>> {
    let site = Location::caller();
    async move {
        let mut timer = pin!(sleep(limit));
        let deadline = Deadline { at: timer.deadline(), limit, expiry: OnceLock::new() };
        let claim = open(Role::Timeout(Box::new(deadline)), site, None).await?;
        let node = &claim.0;
        let Role::Timeout(deadline) = &node.role else { unreachable!("the node was made with this role") };
        let mut run = pin!(Run::new(Arc::clone(node), body));
        let value = poll_fn(|cx| {
            let polled = run.as_mut().poll(cx);
            // A body that uses up tokio's budget in every poll must not starve the timer.
            let mut timer = tokio::task::coop::unconstrained(timer.as_mut());
            if polled.is_pending() && !node.gate.is_cancelled() && pin!(&mut timer).poll(cx).is_ready() {
                deadline.expire(node);
            }
            polled
        });
        node.outcome(value.await).map_err(|error| match deadline.expiry.get() {
            Some(own) if error.is_cancelled() && error.has_reason_of(own) => error.as_kind(ErrorKind::TimedOut),
            _ => error,
        })
    }
}

pub(super) struct Deadline {
    at: Instant,
    limit: Duration,
    /// The cause that it cancelled with, to tell that from the cause of another timeout.
    expiry: OnceLock<Error>,
}

impl Deadline {
    pub(super) fn check(&self, node: &Node) {
        if !node.gate.is_cancelled() && Instant::now() >= self.at {
            self.expire(node);
        }
    }

    fn expire(&self, node: &Node) {
        node.cancel(self.expiry.get_or_init(|| Error::cancelled(format!("timed out after {:?}", self.limit))));
    }
}
