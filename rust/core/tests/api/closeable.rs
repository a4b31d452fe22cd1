//! Closing, parents, and dumps.

use std::sync::Arc;

use ironscope::{CloseableScope, ErrorKind};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn s1_dropping_a_scope_closes_it_and_those_below() {
    let log = Log::default();
    let app = CloseableScope::new("app");
    let db = CloseableScope::builder("db").parent(&app).build().unwrap();
    let (task, handle) = (db.launch(log.until_cancelled("task", 5)), app.handle());
    sleep(1).await;
    drop(app);
    assert!(db.is_closed() && task.await.unwrap_err().is_cancelled());
    assert_eq!(log.events(), [r#"task cancelled: scope "app" was dropped"#]);
    let refused = handle.launch(forever()).await.unwrap_err();
    assert_eq!((refused.kind(), refused.to_string()), (ErrorKind::Closed, r#"scope "app" is closed"#.into()));
    assert!(CloseableScope::builder("late").parent(&db).threads(1).build().unwrap().is_closed());
}

#[tokio::test(start_paused = true)]
async fn s2_cancelling_does_not_close_and_cancelling_tasks_leaves_the_scope_usable() {
    let app = CloseableScope::new("app");
    let child = CloseableScope::builder("child").parent(&app).build().unwrap();
    let old = app.launch(forever());
    app.cancel_tasks();
    assert!(old.await.unwrap_err().is_cancelled() && !child.is_cancelled());
    assert_eq!(app.spawn(async { Ok(1) }).await.unwrap(), 1);
    app.cancel();
    assert!(child.is_cancelled() && !child.is_closed());
}

#[tokio::test(start_paused = true)]
async fn c7_a_child_scope_supervises_and_inherits_the_handler() {
    let log = Log::default();
    let app = CloseableScope::builder("app").on_failure(log.handler()).build().unwrap();
    let child = CloseableScope::builder("child").parent(&app).build().unwrap();
    child.launch(fail_after(1, "task"));
    child.launch(log.after(2, "sibling")).await.unwrap();
    assert_eq!(log.events(), ["handled task", "sibling"]);
}

#[test]
fn s6_bad_settings_name_their_cause() {
    let builder = || CloseableScope::builder("db");
    for (builder, cause) in [
        (builder().threads(0), "threads must be from 1 to 4096, not 0"),
        (builder().threads(4097), "threads must be from 1 to 4096, not 4097"),
        (builder().max_calls(0), "max_calls must be at least 1"),
        (builder(), "Tokio"),
    ] {
        let error = builder.build().unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn s8_a_closed_scope_keeps_nothing() {
    let token = Arc::new(());
    let held = Arc::clone(&token);
    let app = CloseableScope::builder("app").on_failure(move |_| drop(Arc::clone(&held))).build().unwrap();
    app.launch(async { Err("failed".into()) });
    app.launch(async { Ok(ironscope::timeout(LONG, forever()).await?) });
    assert!(app.shutdown(ms(1), LONG).await.is_terminated());
    drop(app);
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn a_runtime_that_shuts_down_cancels_its_tasks() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let first = runtime();
    let (app, task) = first.block_on(async {
        let app = CloseableScope::new("app");
        let task = app.launch(Log::default().until_cancelled("task", 1));
        tokio::task::yield_now().await;
        (app, task)
    });
    drop(first);
    runtime().block_on(async {
        assert_eq!(task.await.unwrap_err().to_string(), "cancelled: the runtime has shut down");
        assert!(app.launch(forever()).await.unwrap_err().is_cancelled());
        assert!(app.shutdown(LONG, LONG).await.is_terminated());
    });
}

#[tokio::test(start_paused = true)]
async fn d6_a_dump_groups_alike_work_and_keeps_names_on_their_line() {
    let app = CloseableScope::new("app");
    let _odd = CloseableScope::builder("a\n\"b\"\0").parent(&app).threads(1).build().unwrap();
    for _ in 0..1000 {
        app.launch(async { Ok(ironscope::timeout(LONG, forever()).await?) });
    }
    sleep(1).await;
    let dump = app.dump().to_string();
    let lines: Vec<_> = dump.lines().map(|line| line.split(file!()).next().unwrap()).collect();
    let odd = r#"  scope "a\n\"b\"\0" (0 threads)"#;
    assert_eq!(lines, [r#"scope "app""#, odd, "  1000 x task at ", "    1000 x timeout at "]);
}

#[tokio::test(start_paused = true)]
async fn any_number_of_finished_tasks_is_neither_shown_nor_waited_for() {
    for tasks in [1, 31, 32, 33, 255, 256, 257, 1000] {
        let app = CloseableScope::new("app");
        for task in 0..2 * tasks {
            app.launch(Log::default().after(1 + task % 2 * 10, ""));
        }
        sleep(5).await;
        assert_eq!(app.dump().tasks() as u64, tasks);
        let began = tokio::time::Instant::now();
        assert!(app.shutdown(LONG, LONG).await.is_terminated());
        assert_eq!(began.elapsed(), ms(6));
    }
}

#[tokio::test]
async fn a_deep_chain_is_dumped_and_shut_down_without_recursion() {
    let mut chain = vec![CloseableScope::new("link")];
    for parent in 0..20_000 {
        chain.push(CloseableScope::builder("link").parent(&chain[parent]).build().unwrap());
    }
    assert!(chain[0].dump().to_string().len() < 100 * chain.len());
    assert!(chain[0].shutdown(LONG, LONG).await.is_terminated());
    assert!(chain[20_000].is_closed());
}
