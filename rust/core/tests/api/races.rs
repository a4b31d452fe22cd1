//! Many threads at once. Each test counts what went in and what came out.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use ironscope::{CloseableScope, ErrorKind, defer, scope};
use tokio::task::yield_now;

use crate::support::*;

const ROUNDS: usize = 300;

#[derive(Clone, Default)]
struct Count(Arc<AtomicUsize>);

impl Count {
    fn add(&self, n: usize) {
        self.0.fetch_add(n, SeqCst);
    }

    fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn no_failure_is_lost_or_repeated_when_a_close_races_with_nested_scopes() {
    for round in 0..ROUNDS {
        let (raised, handled) = (Count::default(), Count::default());
        let count = handled.clone();
        let app = CloseableScope::builder("app").on_failure(move |it| count.add(1 + it.suppressed().len()));
        let app = app.build().unwrap();
        for _ in 0..4 {
            let raised = raised.clone();
            let nested = scope(async move |scope| {
                for raised in std::iter::repeat_n(raised, 4) {
                    scope.launch(async move {
                        raised.add(1);
                        let _guard = defer((), async |()| Err("cleanup".into()));
                        yield_now().await;
                        raised.add(1);
                        Err("task".into())
                    });
                }
                Ok(())
            });
            app.launch(async { Ok(nested.await?) });
        }
        while raised.get() < round % 5 {
            yield_now().await;
        }
        app.close();
        assert!(app.shutdown(LONG, LONG).await.is_terminated());
        assert_eq!(handled.get(), raised.get());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn o2_every_call_that_runs_reaches_its_cancelled_caller() {
    let db = CloseableScope::builder("db").threads(2).build().unwrap();
    for round in 0..ROUNDS {
        let (ran, received) = (Count::default(), Count::default());
        let _cancelled = scope(async |scope| {
            for _ in 0..4 {
                let (db, ran, received) = (db.handle(), ran.clone(), received.clone());
                scope.launch(async move {
                    loop {
                        let ran = ran.clone();
                        db.offload(move || {
                            ran.add(1);
                            Ok(())
                        })
                        .await?;
                        received.add(1);
                    }
                });
            }
            while ran.get() < round % 20 {
                yield_now().await;
            }
            scope.cancel();
            Ok(())
        })
        .await;
        assert_eq!(received.get(), ran.get());
    }
    assert!(db.shutdown(LONG, LONG).await.is_terminated());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn d2_work_that_races_with_shutdown_is_refused_or_awaited() {
    for _ in 0..ROUNDS {
        let (app, finished) = (CloseableScope::builder("app").threads(2).build().unwrap(), Count::default());
        let (handle, count) = (app.handle(), finished.clone());
        let producer = tokio::spawn(async move {
            for accepted in 0.. {
                let (count, inner) = (count.clone(), handle.clone());
                let task = handle.launch(async move {
                    Ok(inner
                        .offload(move || {
                            count.add(1);
                            Ok(())
                        })
                        .await?)
                });
                if let Err(refusal) = task.await {
                    assert_eq!(refusal.kind(), ErrorKind::Closed);
                    return accepted;
                }
            }
            unreachable!()
        });
        while finished.get() == 0 {
            yield_now().await;
        }
        assert!(app.shutdown(LONG, LONG).await.is_terminated());
        assert_eq!(finished.get(), producer.await.unwrap());
    }
}
