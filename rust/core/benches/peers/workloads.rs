//! Each workload runs as a task of a runtime with one worker per core, and checks its own result.

use std::future::pending;
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput};
use ironscope::{CloseableScope, Scope, scope};
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio::task::{JoinSet, spawn_blocking};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const TASKS: u64 = 100_000;
const CALLS: u64 = 6_400;

#[derive(Clone, Copy)]
enum Group {
    Ironscope,
    /// One token, cloned for each task: the pair's cheapest use.
    Tracker,
    /// A child token for each task, so that each can be cancelled alone, as Ironscope's can.
    TrackerWithChildTokens,
    JoinSet,
}

const GROUPS: [(&str, Group); 4] = [
    ("ironscope", Group::Ironscope),
    ("token+tracker", Group::Tracker),
    ("child-tokens+tracker", Group::TrackerWithChildTokens),
    ("JoinSet", Group::JoinSet),
];

impl Group {
    /// Starts the tasks, cancels them if `then` says so, and waits for them all.
    async fn run<F>(self, task: impl Fn() -> F, then: impl Future<Output = bool>)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        match self {
            Self::Ironscope => {
                let ended = scope(async |scope| {
                    for _ in 0..TASKS {
                        scope.launch(futures_util::FutureExt::map(task(), Ok));
                    }
                    if then.await {
                        scope.cancel();
                    }
                    Ok(())
                });
                assert!(ended.await.err().is_none_or(|error| error.is_cancelled()));
            }
            Self::Tracker | Self::TrackerWithChildTokens => {
                let (token, tracker) = (CancellationToken::new(), TaskTracker::new());
                for _ in 0..TASKS {
                    let token = if matches!(self, Self::Tracker) { token.clone() } else { token.child_token() };
                    tracker.spawn(token.run_until_cancelled_owned(task()));
                }
                if then.await {
                    token.cancel();
                }
                tracker.close();
                tracker.wait().await;
            }
            Self::JoinSet => {
                let mut set: JoinSet<()> = (0..TASKS).map(|_| task()).collect();
                if then.await {
                    set.abort_all();
                }
                while set.join_next().await.is_some() {}
            }
        }
    }
}

async fn spawn_and_join(group: Group) -> Duration {
    static RAN: AtomicU64 = AtomicU64::new(0);
    let began = Instant::now();
    group.run(|| async { _ = RAN.fetch_add(1, Relaxed) }, async { false }).await;
    assert_eq!(RAN.swap(0, Relaxed), TASKS);
    began.elapsed()
}

/// Times from the cancellation of tasks that have all suspended until the last has ended.
async fn cancel(group: Group) -> Duration {
    static STARTED: AtomicU64 = AtomicU64::new(0);
    static ALL_STARTED: Notify = Notify::const_new();
    let mut began = None;
    let task = || async {
        if STARTED.fetch_add(1, Relaxed) + 1 == TASKS {
            STARTED.store(0, Relaxed);
            ALL_STARTED.notify_one();
        }
        pending().await
    };
    let then = async {
        ALL_STARTED.notified().await;
        began = Some(Instant::now());
        true
    };
    group.run(task, then).await;
    began.unwrap().elapsed()
}

/// Each caller makes its share of the calls, one after another: on `pool`, or else with `spawn_blocking`.
async fn blocking(pool: Option<Scope>, callers: u64) -> Duration {
    let began = Instant::now();
    let caller = |pool: Option<Scope>| async move {
        for n in 0..CALLS / callers {
            let echo = match &pool {
                Some(pool) => pool.offload(move || Ok(black_box(n))).await.unwrap(),
                None => spawn_blocking(move || black_box(n)).await.unwrap(),
            };
            assert_eq!(echo, n);
        }
    };
    match &pool {
        // As tasks of a scope, so that the calls have a caller's cancellation to obey.
        Some(_) => scope(async |scope| {
            for _ in 0..callers {
                scope.launch(futures_util::FutureExt::map(caller(pool.clone()), Ok));
            }
            Ok(())
        })
        .await
        .unwrap(),
        None => _ = (0..callers).map(|_| caller(None)).collect::<JoinSet<()>>().join_all().await,
    }
    began.elapsed()
}

fn measure<C: Clone, F>(
    (criterion, runtime): (&mut Criterion, &Runtime),
    (name, operations): (&str, u64),
    contenders: &[(&str, C)],
    workload: impl Fn(C) -> F,
) where
    F: Future<Output = Duration> + Send + 'static,
{
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(operations)).sampling_mode(SamplingMode::Flat);
    for (name, contender) in contenders {
        let once = |_| runtime.block_on(runtime.spawn(workload(contender.clone()))).unwrap();
        group.bench_function(*name, |bencher| bencher.iter_custom(|rounds| (0..rounds).map(once).sum()));
    }
    group.finish();
}

pub fn run() {
    let runtime = Runtime::new().unwrap();
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(2_000)
        .warm_up_time(Duration::from_millis(400))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    measure((&mut criterion, &runtime), ("spawn-and-join", TASKS), &GROUPS, spawn_and_join);
    measure((&mut criterion, &runtime), ("cancel", TASKS), &GROUPS, cancel);

    let shared = runtime.block_on(async { CloseableScope::new("shared") });
    let pools = [("ironscope", Some(shared.handle())), ("spawn_blocking", None)];
    for callers in [1, 64] {
        let name = format!("blocking-{callers}");
        measure((&mut criterion, &runtime), (&name, CALLS), &pools, |pool| blocking(pool, callers));
    }
    criterion.final_summary();
}
