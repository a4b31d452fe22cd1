//! The safe wrapper.

use std::future::pending;
use std::io;
use std::sync::{Arc, mpsc};

use ironscope_ffi::host::{self, Outcome};
use ironscope_ffi::{Api, Failure, Handle, Status, spawn, spawn_cooperative};

use crate::support::{PATIENCE, api, outcome};

type Bytes = Result<Vec<u8>, Failure>;

fn started(future: impl Future<Output = Bytes> + Send + 'static) -> Handle {
    let task = host::open();
    assert_eq!(spawn(api(), task, future), Status::Ok);
    task
}

fn assert_panicked(task: Handle, text: &str) {
    let outcome = outcome(task);
    let told = |message: &str| message.contains("panicked") && message.contains(text);
    assert!(matches!(&outcome, Outcome::Failure(0, message) if told(message)), "{outcome:?}");
}

#[test]
fn a_value_arrives() {
    let task = started(async { Ok(tokio::spawn(async { "hello".into() }).await?) });
    assert_eq!(outcome(task), Outcome::Value(b"hello".into()));
}

#[test]
fn a_failure_has_its_sources_and_the_system_code() {
    #[derive(Debug)]
    struct Outer(io::Error);
    impl std::fmt::Display for Outer {
        fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str("no\0config")
        }
    }
    impl std::error::Error for Outer {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            Some(&self.0)
        }
    }
    let task = started(async { Err(Outer(io::Error::from_raw_os_error(2)).into()) });
    assert_eq!(outcome(task), Outcome::Failure(2, format!("no\u{fffd}config: {}", io::Error::from_raw_os_error(2))));
}

#[test]
fn a_panic_is_a_failure() {
    assert_panicked(started(async { panic!("in the future") }), "in the future");
    let task = host::open();
    spawn_cooperative(api(), task, |_| -> std::future::Ready<Bytes> { panic!("in the closure") });
    assert_panicked(task, "in the closure");
}

#[test]
fn a_panic_while_a_cancelled_future_is_dropped_is_a_failure() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in drop");
        }
    }
    let task = started(async {
        let _bomb = Bomb;
        pending().await
    });
    host::cancel(task, "now");
    assert_panicked(task, "in drop");
}

#[test]
fn cancellation_drops_the_future_before_the_task_ends() {
    let resource = Arc::new(());
    let held = resource.clone();
    let task = started(async move {
        let _held = held;
        pending().await
    });
    host::cancel(task, "now");
    assert_eq!(outcome(task), Outcome::Stopped);
    assert_eq!(Arc::strong_count(&resource), 1);
}

#[test]
fn cooperative_work_hears_the_cause_and_cleans_up() {
    let (task, (events, heard)) = (host::open(), mpsc::channel());
    spawn_cooperative(api(), task, |cancellation| async move {
        events.send(format!("{:?}", cancellation.check()))?;
        let cancelled = cancellation.guard(pending::<()>()).await.unwrap_err();
        tokio::task::yield_now().await;
        events.send(cancelled.to_string())?;
        cancellation.check()?;
        Ok("not reached")
    });
    assert_eq!(heard.recv_timeout(PATIENCE).unwrap(), "Ok(())");
    host::cancel(task, "Timed out");
    assert_eq!(outcome(task), Outcome::Stopped);
    assert_eq!(heard.try_recv().unwrap(), "Timed out");
}

#[test]
fn a_value_that_is_ready_outlives_cancellation() {
    let task = host::open();
    spawn_cooperative(api(), task, |cancellation| async move {
        cancellation.guard(pending::<()>()).await.unwrap_err();
        Ok(cancellation.guard(async { "kept" }).await?)
    });
    host::cancel(task, "now");
    assert_eq!(outcome(task), Outcome::Value(b"kept".into()));
}

#[test]
fn a_refused_future_is_dropped_unpolled() {
    let refused = |api, task| {
        let (polled, polls) = mpsc::channel();
        let status = spawn(api, task, async move { Ok(polled.send(()).map(|()| "")?) });
        assert_eq!(polls.try_recv(), Err(mpsc::TryRecvError::Disconnected));
        status
    };
    let task = host::open();
    // SAFETY: neither zero nor a handle is followed.
    let (null, swapped) = unsafe { (Api::from_raw(0), Api::from_raw(task.0 as i64)) };
    assert_eq!([refused(null, task), refused(swapped, task), refused(api(), Handle(0))], [Status::NullHandle; 3]);
    host::cancel(task, "early");
    assert_eq!(refused(api(), task), Status::Cancelled);
    assert_eq!(outcome(task), Outcome::Stopped);
    assert_eq!(refused(api(), task), Status::StaleHandle);
}
