//! D1 to D5.

use std::cell::OnceCell;
use std::sync::Arc;

use ironscope::{CloseableScope, ErrorKind, scope};
use tokio::time::Instant;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn d1_accepted_work_finishes_and_new_work_is_refused() {
    let (app, log, began) = (CloseableScope::new("app"), Log::default(), Instant::now());
    let child = log.after(10, "child");
    app.launch(async {
        sleep(10).await;
        Ok(scope(async |scope| {
            scope.launch(child);
            Ok(())
        })
        .await?)
    });
    let newcomers = async { [app.launch(forever()).await, app.offload(|| Ok(())).await] };
    let (report, refused) = tokio::join!(biased; app.shutdown(LONG, LONG), newcomers);
    for error in refused.map(Result::unwrap_err) {
        assert_eq!((error.kind(), error.to_string()), (ErrorKind::Closed, r#"scope "app" is shutting down"#.into()));
    }
    assert!(report.is_terminated() && report.cancelled().is_none() && app.is_closed());
    assert_eq!((log.events(), began.elapsed()), (vec!["child".into()], ms(20)));
}

#[tokio::test]
async fn d3_own_work_drains_first_and_older_scopes_last() {
    let app = CloseableScope::new("app");
    let db = CloseableScope::builder("db").parent(&app).threads(1).build().unwrap();
    let web = CloseableScope::builder("web").parent(&app).build().unwrap();
    let (own, query, late) = (app.offload(|| Ok(1)), db.offload(|| Ok(2)), app.offload(|| Ok(3)));
    let web_handle = web.handle();
    let last = app.spawn(async move {
        let first = own.await?;
        Ok((first, web_handle.spawn(async { Ok((query.await?, late.await?)) })))
    });
    assert!(app.shutdown(LONG, LONG).await.cancelled().is_none());
    let (first, request) = last.await.unwrap();
    assert_eq!((first, request.await.unwrap()), (1, (2, 3)));
}

#[tokio::test(start_paused = true)]
async fn d4_the_report_says_what_was_cancelled_and_what_still_runs() {
    let (app, log, began) = (CloseableScope::new("app"), Log::default(), Instant::now());
    app.launch(log.after(99, "in time"));
    app.launch(log.until_cancelled("quick", 1));
    app.launch(log.until_cancelled("slow", 1000));
    let report = app.shutdown(ms(100), ms(50)).await;
    assert_eq!((report.is_terminated(), began.elapsed()), (false, ms(150)));
    assert_eq!(report.cancelled().unwrap().tasks(), 2);
    assert_eq!(report.still_running().unwrap().to_string().matches("cleanup at").count(), 1);
    assert!(app.shutdown(ms(0), LONG).await.is_terminated());
    assert_eq!(log.events().len(), 3);
}

#[tokio::test]
async fn d4_no_owned_thread_outlives_a_clean_shutdown() {
    thread_local!(static HELD: OnceCell<Arc<()>> = const { OnceCell::new() });
    let (app, token) = (CloseableScope::new("app"), Arc::new(()));
    let db = CloseableScope::builder("db").parent(&app).threads(4).build().unwrap();
    let hold = |token| db.offload(move || Ok(HELD.with(|held| held.set(token).is_ok())));
    futures_util::future::join_all(std::iter::repeat_n(Arc::clone(&token), 64).map(hold)).await;
    assert!(Arc::strong_count(&token) > 1);
    assert!(app.shutdown(LONG, LONG).await.is_terminated());
    assert_eq!(Arc::strong_count(&token), 1);
}

#[tokio::test(start_paused = true)]
async fn d5_a_task_shuts_down_its_own_scope_twice_at_once() {
    let (app, log, began) = (Arc::new(CloseableScope::new("app")), Log::default(), Instant::now());
    let admin = CloseableScope::builder("admin").parent(&app).build().unwrap();
    admin.launch(log.after(10, "other"));
    let (own, seen) = (Arc::clone(&app), log.clone());
    let caller = admin.launch(async move {
        let (first, second) = tokio::join!(own.shutdown(LONG, LONG), own.shutdown(LONG, LONG));
        seen.add(format!("{first}, {second}"));
        forever().await
    });
    assert!(caller.await.unwrap_err().is_cancelled());
    assert!(app.shutdown(LONG, LONG).await.is_terminated());
    assert_eq!(log.events(), ["other", "all work has ended, all work has ended"]);
    assert_eq!(began.elapsed(), ms(10));
}

#[tokio::test(start_paused = true)]
async fn d5_a_shutdown_that_is_dropped_still_closes() {
    let app = CloseableScope::new("app");
    let task = app.launch(forever());
    assert!(tokio::time::timeout(ms(1), app.shutdown(LONG, LONG)).await.is_err());
    assert!(app.is_closed() && task.await.unwrap_err().is_cancelled());
}

#[tokio::test(start_paused = true)]
async fn d5_the_cleanup_of_a_failed_task_shuts_down_its_own_scope() {
    for fails_first in [true, false] {
        let (log, began) = (Log::default(), Instant::now());
        let app = Arc::new(CloseableScope::builder("app").on_failure(log.handler()).build().unwrap());
        app.launch(log.after(10, "other"));
        let own = (Arc::clone(&app), log.clone());
        let critical = app.launch(async move {
            drop(ironscope::defer(own, async |(own, log)| {
                log.add(own.shutdown(LONG, LONG).await);
                Ok(())
            }));
            if !fails_first {
                sleep(5).await;
            }
            Err("fatal".into())
        });
        critical.await.unwrap_err();
        assert!(app.shutdown(LONG, LONG).await.is_terminated());
        assert_eq!(log.events(), ["other", "all work has ended", "handled fatal"]);
        assert_eq!(began.elapsed(), ms(10));
    }
}

#[tokio::test]
async fn d5_a_call_shuts_down_its_own_scope_and_that_of_its_caller() {
    for from_a_task in [false, true] {
        let app = Arc::new(CloseableScope::new("app"));
        let db = CloseableScope::builder("db").parent(&app).threads(1).build().unwrap();
        let own = Arc::clone(&app);
        let call = db.offload(move || Ok(tokio::runtime::Handle::current().block_on(own.shutdown(LONG, LONG))));
        let report = if from_a_task { app.spawn(async { Ok(call.await?) }).await } else { call.await };
        assert_eq!(report.unwrap().to_string(), "all work has ended");
        assert!(app.shutdown(LONG, LONG).await.is_terminated());
    }
}
