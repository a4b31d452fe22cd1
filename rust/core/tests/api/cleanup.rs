//! C8.

use ironscope::{ErrorKind, Guard, defer, is_active, non_cancellable, scope, timeout};

use crate::support::*;

fn logging(log: &Log, millis: u64, event: &'static str) -> Guard<()> {
    let cleanup = log.after(millis, event);
    defer((), |()| cleanup)
}

#[tokio::test(start_paused = true)]
async fn c8_cleanup_runs_however_a_task_ends() {
    for ending in ["return", "error", "panic", "cancel"] {
        let log = Log::default();
        let ended = scope(async |scope| {
            let _guard = logging(&log, 100, "cleaned");
            match ending {
                "return" => Ok(()),
                "error" => Err("error".into()),
                "panic" => panic!("panic"),
                _ => {
                    scope.cancel();
                    forever().await
                }
            }
        });
        assert_eq!(ended.await.is_ok(), ending == "return");
        assert_eq!(log.events(), ["cleaned"], "{ending}");
    }
}

#[tokio::test(start_paused = true)]
async fn c8_cleanups_unwind_from_the_inside_out() {
    let log = Log::default();
    let ended = timeout(ms(10), async {
        let _connection = logging(&log, 1, "connection");
        let _transaction = logging(&log, 20, "transaction");
        Ok(scope(async |scope| {
            scope.launch(log.until_cancelled("query", 50));
            Ok(())
        })
        .await?)
    });
    assert_eq!(ended.await.unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!(log.events(), ["query cancelled: timed out after 10ms", "transaction", "connection"]);
}

#[tokio::test(start_paused = true)]
async fn c8_a_later_cancellation_spares_a_cleanup_whose_own_timeout_works() {
    let log = Log::default();
    let ended = scope(async |scope| {
        drop(defer(log.clone(), async |log| {
            log.add(timeout(ms(100), forever()).await.unwrap_err());
            log.add(is_active());
            Ok(())
        }));
        sleep(10).await;
        scope.cancel();
        Ok(())
    });
    assert!(ended.await.unwrap_err().is_cancelled());
    assert_eq!(log.events(), ["timed out after 100ms", "true"]);
}

#[tokio::test(start_paused = true)]
async fn c8_a_non_cancellable_block_holds_off_every_enclosing_cancellation() {
    let log = Log::default();
    let ended = timeout(ms(10), async {
        Ok(scope(async |_| {
            non_cancellable(async {
                sleep(50).await;
                Ok(scope(async |scope| Ok(scope.launch(log.after(50, "inside")).await?)).await?)
            })
            .await?;
            log.add(is_active());
            log.after(1, "after").await
        })
        .await?)
    });
    assert_eq!(ended.await.unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!(log.events(), ["inside", "false"]);
}

#[tokio::test(start_paused = true)]
async fn a_guard_may_be_disarmed_or_dropped_outside_any_scope() {
    let log = Log::default();
    Guard::into_inner(logging(&log, 1, "disarmed"));
    let escaped = scope(async |_| Ok(logging(&log, 1, "escaped"))).await.unwrap();
    std::thread::spawn(|| drop(escaped)).join().unwrap();
    sleep(10).await;
    assert_eq!(log.events(), ["escaped"]);
}
