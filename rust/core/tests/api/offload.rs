//! Blocking calls.

use std::sync::{Arc, Barrier};

use futures_util::FutureExt;
use futures_util::future::join_all;
use ironscope::{CloseableScope, ErrorKind, Task, is_active, scope, timeout};

use crate::support::*;

fn pool(threads: usize) -> CloseableScope {
    CloseableScope::builder("db").threads(threads).build().unwrap()
}

/// Blocks a worker of `db` until the latch is dropped.
async fn occupy(db: &CloseableScope) -> (Latch, tokio::task::JoinHandle<Result<bool, ironscope::Error>>) {
    let (mut latch, call) = Latch::new(|| Ok(is_active()));
    let call = tokio::spawn(db.offload(call));
    latch.entered().await;
    (latch, call)
}

#[tokio::test]
async fn a_call_returns_fails_or_panics_on_a_named_thread_inside_the_runtime() {
    let db = pool(1);
    let panicked = db.offload(|| -> Outcome { panic!("in call") }).await.unwrap_err();
    assert_eq!(panicked.to_string(), "panicked: in call");
    let failed = db.offload(|| Ok("x".parse::<u8>()?)).await.unwrap_err();
    assert!(failed.downcast_ref::<std::num::ParseIntError>().is_some());
    let name = db.offload(|| Ok(tokio::runtime::Handle::try_current().map(|_| std::thread::current())?)).await;
    assert_eq!(name.unwrap().name(), Some("db-1"));
}

#[tokio::test]
async fn p4_n_threads_run_n_calls_at_once() {
    for db in [pool(16), CloseableScope::new("shared")] {
        let barrier = Arc::new(Barrier::new(16));
        let calls = std::iter::repeat_n(barrier, 16).map(|barrier| db.offload(move || Ok(barrier.wait().is_leader())));
        assert_eq!(join_all(calls).await.into_iter().filter(|led| *led.as_ref().unwrap()).count(), 1);
    }
}

#[tokio::test]
async fn o1_a_queued_call_obeys_its_caller_with_no_free_worker() {
    let (db, log) = (pool(1), Log::default());
    let (latch, running) = occupy(&db).await;
    let ran = log.clone();
    let queued = timeout(ms(1), async {
        Ok(db
            .offload(move || {
                ran.add("ran");
                Ok(())
            })
            .await?)
    });
    assert_eq!(queued.await.unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!(db.dump().calls(), 1);
    drop(latch);
    assert!(running.await.unwrap().unwrap());
    db.offload(|| Ok(())).await.unwrap();
    assert!(log.events().is_empty());
}

#[tokio::test]
async fn o1_closing_refuses_a_queued_call_and_lets_a_running_one_deliver() {
    let db = pool(1);
    let (latch, running) = occupy(&db).await;
    let mut queued = Box::pin(db.offload(|| -> Outcome { panic!("it ran") }));
    assert!(start(&mut queued).await);
    db.close();
    assert_eq!(queued.await.unwrap_err().to_string(), r#"scope "db" is closed"#);
    drop(latch);
    assert!(!running.await.unwrap().unwrap());
}

#[tokio::test]
async fn o2_a_cancelled_caller_gets_the_result_and_then_stops() {
    let (db, callers, log) = (pool(1), CloseableScope::new("callers"), Log::default());
    let (mut latch, call) = Latch::new(|| Ok(is_active()));
    let (call, seen) = (db.offload(call), log.clone());
    let caller = callers.launch(async move {
        let nested = scope(async |_| {
            seen.add(call.await?);
            forever().await
        });
        Ok(nested.await?)
    });
    latch.entered().await;
    caller.cancel();
    tokio::task::yield_now().await;
    assert!(!caller.is_finished());
    drop(latch);
    assert!(caller.await.unwrap_err().is_cancelled());
    assert_eq!(log.events(), ["false"]);
}

#[tokio::test]
async fn o2_a_call_that_is_no_longer_polled_does_not_keep_its_caller_alive() {
    let db = pool(1);
    let (mut latch, call) = Latch::new(|| Ok(()));
    let mut call = Box::pin(db.offload(call));
    let caller: Task<()> = db.launch(async move {
        start(&mut call).await;
        forever().await
    });
    latch.entered().await;
    caller.cancel();
    drop(latch);
    assert!(caller.await.unwrap_err().is_cancelled());
}

#[tokio::test]
async fn o3_a_call_left_behind_is_visible_awaited_and_reported() {
    let log = Log::default();
    let db = CloseableScope::builder("db").threads(1).on_failure(log.handler()).build().unwrap();
    let (mut latch, call) = Latch::new(|| -> Outcome { Err(format!("late, active: {}", is_active()).into()) });
    let left = scope(async |scope| {
        tokio::select! {
            _ = db.offload(call) => {}
            () = latch.entered() => scope.cancel(),
        }
        forever().await
    });
    assert!(left.await.unwrap_err().is_cancelled());
    let report = db.shutdown(ms(0), ms(0)).await;
    assert!(report.still_running().unwrap().to_string().contains("left-behind call"), "{report}");
    drop(latch);
    assert!(db.shutdown(LONG, LONG).await.is_terminated());
    assert_eq!(log.events(), ["handled late, active: false"]);
}

#[tokio::test]
async fn o4_a_refusal_names_the_scope_and_fails_the_caller() {
    let db = CloseableScope::builder("db").threads(1).max_calls(1).build().unwrap();
    let (latch, running) = occupy(&db).await;
    let full = db.offload(|| Ok(())).await.unwrap_err();
    assert!(full.kind() == ErrorKind::Full && full.to_string().contains("\"db\""));
    drop(latch);
    running.await.unwrap().unwrap();
    db.offload(|| Ok(())).await.unwrap();
    db.close();
    let call = db.offload(|| Ok(()));
    let ended = scope(async |scope| {
        scope.launch(async { Ok(call.await?) });
        Ok(())
    })
    .await;
    assert_eq!(ended.unwrap_err().kind(), ErrorKind::Closed);
}

#[tokio::test]
async fn p2_cleanup_may_use_the_threads_of_its_closed_scope() {
    let (db, log) = (pool(1), Log::default());
    let guard = ironscope::defer((db.handle(), log.clone()), async |(db, log)| {
        log.add(db.offload(|| Ok(std::thread::current())).await?.name().unwrap());
        Ok(())
    });
    let task = db.launch(async move {
        let _guard = guard;
        forever().await
    });
    db.close();
    assert!(task.await.unwrap_err().is_cancelled());
    assert_eq!(log.events(), ["db-1"]);
}

#[tokio::test]
async fn o4_withdrawn_calls_cannot_pile_up_in_a_stuck_pool_that_has_a_limit() {
    let db = CloseableScope::builder("db").threads(1).max_calls(3).build().unwrap();
    let (latch, running) = occupy(&db).await;
    for _ in 0..99_999 {
        assert!(start(&mut Box::pin(db.offload(|| Ok(())))).await);
    }
    let (mut withdrawn, mut last) = (Box::pin(db.offload(|| Ok(()))), Box::pin(db.offload(|| Ok(()))));
    assert!(start(&mut withdrawn).await && start(&mut last).await);
    drop(withdrawn);
    let full = db.offload(|| Ok(())).now_or_never().expect("a refusal").unwrap_err();
    assert!(full.kind() == ErrorKind::Full && full.to_string().starts_with(r#"scope "db" is stuck"#), "{full}");
    drop(latch);
    running.await.unwrap().unwrap();
    last.await.unwrap();
    db.offload(|| Ok(())).await.unwrap();
}

#[tokio::test]
async fn o3_a_late_value_that_panics_in_its_drop_is_reported() {
    struct Brittle;
    impl Drop for Brittle {
        fn drop(&mut self) {
            panic!("in drop");
        }
    }
    let log = Log::default();
    let db = CloseableScope::builder("d\0b").threads(1).on_failure(log.handler()).build().unwrap();
    let (mut latch, call) = Latch::new(|| Ok(Brittle));
    let mut call = Box::pin(db.offload(call));
    assert!(start(&mut call).await);
    latch.entered().await;
    drop((call, latch));
    assert_eq!(db.offload(|| Ok(std::thread::current())).await.unwrap().name(), Some("d b-1"));
    assert_eq!(log.events(), ["handled panicked: in drop"]);
}
