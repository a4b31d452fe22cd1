//! C1 to C7.

use ironscope::{ErrorKind, is_active, scope, supervisor_scope, supervisor_scope_with, timeout};
use tokio::time::Instant;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn c1_a_profile_is_fetched_in_parallel_and_waits_for_every_descendant() {
    let (log, began) = (Log::default(), Instant::now());
    let profile = scope(async |outer| {
        let user = outer.spawn(async {
            sleep(100).await;
            Ok("ada")
        });
        let grandchild = log.after(300, "grandchild");
        outer.launch(async {
            Ok(scope(async |inner| {
                inner.launch(grandchild);
                Ok(())
            })
            .await?)
        });
        let posts = outer.spawn(log.after(200, "posts"));
        Ok((user.await?, posts.await?))
    });
    assert_eq!(profile.await.unwrap(), ("ada", ()));
    assert_eq!(log.events(), ["posts", "grandchild"]);
    assert_eq!(began.elapsed(), ms(300));
}

#[tokio::test(start_paused = true)]
async fn c2_the_first_cause_reaches_every_descendant() {
    let log = Log::default();
    let ended = scope(async |outer| {
        outer.launch(log.until_cancelled("child", 1));
        let grandchild = log.until_cancelled("grandchild", 2);
        outer.launch(async {
            Ok(supervisor_scope(async |inner| {
                inner.launch(grandchild);
                Ok(())
            })
            .await?)
        });
        sleep(10).await;
        outer.cancel_with("first");
        outer.cancel_with("second");
        assert!(outer.launch(log.after(0, "too late")).await.unwrap_err().is_cancelled());
        Ok(())
    });
    assert_eq!(ended.await.unwrap_err().to_string(), "cancelled: first");
    assert_eq!(log.events(), ["child cancelled: first", "grandchild cancelled: first"]);
}

#[tokio::test(start_paused = true)]
async fn c2_dropping_a_scope_cancels_its_tasks_and_the_enclosing_task_waits_for_them() {
    let log = Log::default();
    let ended = scope(async |_| {
        let inner = scope(async |inner| {
            inner.launch(log.until_cancelled("child", 50));
            Ok(())
        });
        assert!(tokio::time::timeout(ms(10), inner).await.is_err());
        log.add("dropped");
        Ok(())
    });
    ended.await.unwrap();
    assert_eq!(log.events(), ["dropped", "child cancelled: its future was dropped"]);
}

#[tokio::test(start_paused = true)]
async fn c3_a_failure_cancels_the_body_and_the_siblings() {
    let log = Log::default();
    let ended = scope(async |scope| {
        scope.launch(log.until_cancelled("user", 5));
        scope.launch(fail_after(10, "no posts"));
        log.after(20, "body").await
    });
    let error = ended.await.unwrap_err();
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::Failed, "no posts".into()));
    assert_eq!(log.events(), ["user cancelled: no posts"]);
}

#[tokio::test(start_paused = true)]
async fn c3_the_first_failure_leads_even_if_its_task_ends_last() {
    let ended = scope(async |scope| {
        for (work, cleanup) in
            [(fail_after(1, "first"), fail_after(50, "third")), (fail_after(9, ""), fail_after(5, "second"))]
        {
            scope.launch(async {
                let _guard = ironscope::defer((), |()| cleanup);
                work.await
            });
        }
        Ok(())
    });
    assert_eq!(format!("{:#}", ended.await.unwrap_err()), "first\n  also: second\n  also: third");
}

#[tokio::test(start_paused = true)]
async fn c3_a_failure_that_arrives_twice_counts_once() {
    let ended = scope(async |scope| {
        let failing = scope.spawn(fail_after(1, "once"));
        Ok(ironscope::non_cancellable(async { Ok(failing.await?) }).await?)
    });
    assert_eq!(format!("{:#}", ended.await.unwrap_err()), "once");
}

#[tokio::test(start_paused = true)]
async fn c3_a_panic_in_a_task_a_body_or_a_destructor_is_a_failure() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in drop");
        }
    }
    let ended = scope(async |scope| {
        let bomb = Bomb;
        scope.launch(async move {
            let _bomb = bomb;
            forever().await
        });
        scope.launch(async { panic!("in task {}", 2) });
        Ok(())
    });
    let error = ended.await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panicked);
    assert_eq!(format!("{error:#}"), "panicked: in task 2\n  also: panicked: in drop");
    let in_body = scope(async |_| -> Outcome { panic!("in body") }).await;
    assert_eq!(in_body.unwrap_err().to_string(), "panicked: in body");
}

#[tokio::test(start_paused = true)]
async fn c3_a_failure_in_a_dropped_scope_fails_the_enclosing_task() {
    // At 5 ms the scope has ended unobserved; at 50 ms it is still cleaning up when dropped.
    for cleanup in [5, 50] {
        let ended = scope(async |_| {
            let mut inner = Box::pin(scope(async |_| {
                drop(ironscope::defer((), move |()| fail_after(cleanup, "late")));
                Ok(())
            }));
            assert!(start(&mut inner).await);
            sleep(10).await;
            drop(inner);
            forever().await
        });
        assert_eq!(ended.await.unwrap_err().to_string(), "late");
    }
}

#[tokio::test(start_paused = true)]
async fn c4_a_dashboard_survives_its_notifications() {
    let log = Log::default();
    let dashboard = supervisor_scope_with(log.handler(), async |scope| {
        let user = scope.spawn(log.after(20, "user"));
        let notifications = scope.spawn(fail_after(10, "down"));
        user.await?;
        Ok(notifications.await.unwrap_err().to_string())
    });
    assert_eq!(dashboard.await.unwrap(), "down");
    assert_eq!(log.events(), ["user"]);
}

#[tokio::test(start_paused = true)]
async fn c4_a_supervisors_own_failure_cancels_its_tasks() {
    let log = Log::default();
    let ended = supervisor_scope(async |scope| {
        scope.launch(log.until_cancelled("child", 1));
        fail_after(10, "body").await
    });
    assert_eq!(ended.await.unwrap_err().to_string(), "body");
    assert_eq!(log.events(), ["child cancelled: body"]);
}

#[tokio::test]
async fn c5_code_runs_on_until_it_suspends() {
    let log = Log::default();
    let ended = scope(async |scope| {
        scope.cancel();
        log.add(is_active());
        tokio::task::yield_now().await;
        log.add("after the yield");
        Ok(())
    });
    assert!(ended.await.unwrap_err().is_cancelled());
    assert_eq!(log.events(), ["false"]);
    assert!(is_active());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn c5_a_busy_loop_sees_its_cancellation() {
    let stopped = scope(async |scope| {
        let (begin, begun) = tokio::sync::oneshot::channel();
        let busy = scope.spawn(async {
            begin.send(()).unwrap();
            while is_active() {
                std::thread::yield_now();
            }
            Ok("stopped")
        });
        begun.await?;
        busy.cancel();
        Ok(busy.await?)
    });
    assert_eq!(stopped.await.unwrap(), "stopped");
}

#[tokio::test(start_paused = true)]
async fn c5_a_loop_that_swallows_errors_still_stops() {
    let ended = scope(async |scope| -> Outcome {
        scope.cancel();
        loop {
            let _ = timeout(LONG, forever()).await;
        }
    });
    assert!(ended.await.unwrap_err().is_cancelled());
}

#[tokio::test(start_paused = true)]
async fn c6_a_cancelled_task_fails_nobody() {
    let log = Log::default();
    let ended = supervisor_scope_with(log.handler(), async |_| {
        Ok(scope(async |scope| {
            let first = scope.launch(log.after(1000, "first"));
            let second = log.after(500, "second");
            scope.launch(async {
                second.await?;
                first.cancel();
                Ok(first.await?)
            });
            log.after(2000, "parent").await
        })
        .await?)
    });
    ended.await.unwrap();
    assert_eq!(log.events(), ["second", "parent"]);
}

#[tokio::test(start_paused = true)]
async fn c7_the_handler_hears_once_and_only_of_what_nobody_receives() {
    let log = Log::default();
    let ended = supervisor_scope_with(log.handler(), async |root| {
        let _kept = root.launch(async {
            Ok(scope(async |inner| {
                inner.launch(fail_after(1, "nested"));
                Ok(())
            })
            .await?)
        });
        assert!(root.spawn(fail_after(2, "awaited")).await.is_err());
        drop(root.spawn(fail_after(1, "dropped early")));
        let unread = root.spawn(fail_after(2, "dropped late"));
        log.after(10, "body").await?;
        drop(unread);
        root.launch(fail_after(100, "last"));
        Ok(())
    });
    ended.await.unwrap();
    assert_eq!(
        log.events(),
        ["handled nested", "handled dropped early", "body", "handled dropped late", "handled last"]
    );
}

#[tokio::test(start_paused = true)]
async fn c7_catching_a_spawned_failure_does_not_save_a_plain_scope() {
    let ended = scope(async |scope| Ok(scope.spawn(fail_after(1, "spawned")).await.is_err())).await;
    assert_eq!(ended.unwrap_err().to_string(), "spawned");
}

#[tokio::test(start_paused = true)]
async fn c7_a_handler_that_panics_harms_nothing() {
    let ended =
        supervisor_scope_with(|_| panic!("in handler"), async |scope| Ok(scope.launch(fail_after(1, "task")).await));
    assert_eq!(ended.await.unwrap().unwrap_err().to_string(), "task");
}

#[tokio::test(start_paused = true)]
async fn a_timeout_fires_on_time_and_waits_for_cleanup() {
    let (log, began) = (Log::default(), Instant::now());
    timeout(ms(100), log.after(99, "in time")).await.unwrap();
    let error = timeout(ms(100), log.until_cancelled("slow", 7)).await.unwrap_err();
    assert_eq!((error.kind(), began.elapsed()), (ErrorKind::TimedOut, ms(206)));
    assert_eq!(log.events(), ["in time", "slow cancelled: timed out after 100ms"]);
    timeout(std::time::Duration::MAX, log.after(1, "")).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_timeout_belongs_to_the_block_that_set_it_and_fails_a_task_that_passes_it_on() {
    let nested = timeout::<()>(ms(10), async {
        let inner = timeout(LONG, forever()).await;
        panic!("the inner timeout returned {inner:?}")
    });
    assert_eq!(nested.await.unwrap_err().to_string(), "timed out after 10ms");
    let ended = scope(async |scope| {
        scope.launch(async { Ok(timeout(ms(1), forever()).await?) });
        Ok(())
    });
    assert_eq!(ended.await.unwrap_err().kind(), ErrorKind::TimedOut);
}

#[tokio::test]
async fn a_timeout_stops_a_body_that_is_always_ready() {
    let greedy = timeout::<()>(ms(1), async {
        loop {
            tokio::task::coop::consume_budget().await;
        }
    });
    assert_eq!(greedy.await.unwrap_err().kind(), ErrorKind::TimedOut);
}

#[tokio::test]
async fn a_handle_that_outlives_its_scope_starts_nothing() {
    let escaped = scope(async |scope| Ok(scope)).await.unwrap();
    assert_eq!(escaped.launch(forever()).await.unwrap_err().kind(), ErrorKind::Closed);
    assert_eq!(escaped.offload(|| Ok(())).await.unwrap_err().kind(), ErrorKind::Closed);
    assert!(escaped.dump().to_string().ends_with("[ended]"));
}

#[tokio::test(start_paused = true)]
async fn c6_a_timeout_does_not_take_the_expiry_of_another_for_its_own() {
    let (hand_over, handed) = tokio::sync::oneshot::channel();
    let hasty = timeout(ms(1), async {
        Ok(scope(async |scope| Ok(hand_over.send(scope.launch(forever())).map_err(|_| "nobody waits")?)).await?)
    });
    let patient = timeout(LONG, async { Ok(handed.await?.await?) });
    let (hasty, patient) = tokio::join!(hasty, patient);
    assert_eq!((hasty.unwrap_err().kind(), patient.unwrap_err().kind()), (ErrorKind::TimedOut, ErrorKind::Cancelled));
}

#[tokio::test(start_paused = true)]
async fn c7_an_error_that_panics_when_printed_does_not_keep_its_scope_from_ending() {
    #[derive(Debug)]
    struct Unprintable;
    impl std::fmt::Display for Unprintable {
        fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result {
            panic!("no text")
        }
    }
    impl std::error::Error for Unprintable {}

    let supervised = supervisor_scope(async |scope| {
        scope.launch(async { Err(Unprintable.into()) });
        Ok(7)
    });
    assert_eq!(tokio::time::timeout(std::time::Duration::from_secs(1), supervised).await.unwrap().unwrap(), 7);
}
