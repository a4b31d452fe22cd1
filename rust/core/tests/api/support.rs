use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use ironscope::{BoxError, Error};
use tokio::sync::oneshot;

pub type Outcome<T = ()> = Result<T, BoxError>;

/// Longer than any test runs.
pub const LONG: Duration = Duration::from_secs(3600);

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub async fn sleep(millis: u64) {
    tokio::time::sleep(ms(millis)).await;
}

pub async fn forever() -> Outcome {
    std::future::pending().await
}

pub async fn fail_after(millis: u64, message: &'static str) -> Outcome {
    sleep(millis).await;
    Err(message.into())
}

/// Polls a future once, and says whether it is still pending.
pub async fn start(future: &mut (impl Future + Unpin)) -> bool {
    std::future::poll_fn(|cx| std::pin::Pin::new(&mut *future).poll(cx).is_pending().into()).await
}

/// Events in the order in which they happened.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn add(&self, event: impl ToString) {
        self.0.lock().unwrap().push(event.to_string());
    }

    pub fn events(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub fn handler(&self) -> impl Fn(Error) + Send + Sync + use<> {
        let log = self.clone();
        move |error| log.add(format!("handled {error:#}"))
    }

    /// A task that logs `event` after a while.
    pub fn after(&self, millis: u64, event: &'static str) -> impl Future<Output = Outcome> + use<> {
        let log = self.clone();
        async move {
            sleep(millis).await;
            log.add(event);
            Ok(())
        }
    }

    /// A task that never ends by itself. Its cleanup takes a while, and then logs `name` and the cause.
    pub fn until_cancelled(&self, name: &'static str, cleanup_millis: u64) -> impl Future<Output = Outcome> + use<> {
        let log = self.clone();
        async move {
            let _guard = ironscope::defer(log, async move |log| {
                sleep(cleanup_millis).await;
                log.add(format!("{name} {}", ironscope::cancel_cause().ok_or("no cause")?));
                Ok(())
            });
            forever().await
        }
    }
}

/// The test's end of a closure that blocks.
pub struct Latch {
    entered: oneshot::Receiver<()>,
    _open: mpsc::Sender<()>,
}

impl Latch {
    /// The closure blocks until the latch is dropped, and then returns `then()`.
    pub fn new<T, F: FnOnce() -> Outcome<T>>(then: F) -> (Self, impl FnOnce() -> Outcome<T> + use<T, F>) {
        let ((enter, entered), (_open, opened)) = (oneshot::channel(), mpsc::channel());
        (Self { entered, _open }, move || {
            let _ = enter.send(());
            let _ = opened.recv();
            then()
        })
    }

    pub async fn entered(&mut self) {
        (&mut self.entered).await.unwrap();
    }
}
