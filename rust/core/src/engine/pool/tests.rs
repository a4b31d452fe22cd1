//! The scheduler has no threads, so these tests play every worker in turn, in an exact order.

use std::sync::Arc;

use super::{Config, Pool, Signal, Step, WATCH_PERIOD, Worker};
use crate::engine::clock::Nanos;

/// A pool in which no worker is ever brisk.
fn steady(threads: u32) -> Arc<Pool<u32>> {
    Pool::new(Config { brisk_pace: 0, ..Config::new(threads, 2) })
}

/// A pool whose first worker is brisk, and is running a task.
fn with_brisk_worker(threads: u32) -> (Arc<Pool<u32>>, Worker<u32>) {
    let pool = Pool::new(Config { brisk_pace: Nanos::MAX, ..Config::new(threads, 2) });
    assert_eq!(pool.submit(0).unwrap(), Some(Signal::Start(0)));
    let mut worker = pool.worker(0).unwrap();
    assert_eq!(worker.next(), Step::Run(0));
    for _ in 0..10 {
        let _ = worker.submit(0).unwrap();
        assert_eq!(worker.next(), Step::Run(0));
    }
    assert_eq!(pool.roster.lock().brisk.len(), 1);
    (pool, worker)
}

#[test]
fn threads_start_one_by_one_while_tasks_wait_and_never_past_the_limit() {
    let pool = steady(2);
    let signals = [1, 2, 3].map(|task| pool.submit(task).unwrap());
    assert_eq!(signals, [Some(Signal::Start(0)), None, None]);
    let mut first = pool.worker(0).unwrap();
    assert_eq!([first.next(), first.next()], [Step::Signal(Signal::Start(1)), Step::Run(1)]);
    let mut second = pool.worker(1).unwrap();
    assert_eq!([second.next(), second.next()], [Step::Signal(Signal::Watch), Step::Run(2)]);
    assert_eq!([first.next(), first.next()], [Step::Run(3), Step::Sleep(None)]);
    assert_eq!(pool.submit(4).unwrap(), Some(Signal::Wake(0)));
}

#[test]
fn a_lone_brisk_worker_keeps_strict_order() {
    let (pool, mut worker) = with_brisk_worker(1);
    for task in 1..200 {
        let _ = if task % 7 < 5 { worker.submit(task) } else { pool.submit(task) }.unwrap();
    }
    for task in 1..200 {
        assert_eq!(worker.next(), Step::Run(task));
    }
}

#[test]
fn the_lookout_takes_over_from_a_brisk_worker_that_blocks() {
    let (pool, blocked) = with_brisk_worker(2);
    assert_eq!(blocked.submit(7).unwrap(), None, "a hand-off wakes nobody");
    let mut lookout = pool.worker(1).unwrap();
    let mut naps = 0;
    let step = loop {
        match lookout.next() {
            Step::Sleep(Some(nap)) if naps < 2 => std::thread::sleep(std::time::Duration::from_nanos(nap)),
            step => break step,
        }
        naps += 1;
    };
    assert_eq!(step, Step::Run(7));
}

#[test]
fn an_ending_pool_runs_what_it_accepted_and_announces_its_end_once() {
    let pool = steady(1);
    let _ = pool.submit(1).unwrap();
    assert!(!pool.end());
    assert_eq!(pool.submit(2).unwrap_err().0, 2);
    let mut worker = pool.worker(0).unwrap();
    assert_eq!([worker.next(), worker.next()], [Step::Run(1), Step::Exit { last: true }]);
    assert!(!pool.end());
    assert!(steady(1).end());
}

#[test]
fn an_idle_worker_retires_and_its_slot_is_used_again() {
    let pool = Pool::new(Config { keep_alive: Some(0), ..Config::new(4, 2) });
    for task in 0..2 {
        assert_eq!(pool.submit(task).unwrap(), Some(Signal::Start(0)));
        let mut worker = pool.worker(0).unwrap();
        assert_eq!([worker.next(), worker.next()], [Step::Run(task), Step::Exit { last: false }]);
    }
    assert_eq!(pool.stats(0).finished, 2);
}

#[test]
fn a_refused_thread_is_tried_again_by_the_watch() {
    let pool = steady(2);
    let start = pool.submit(1).unwrap().unwrap();
    assert_eq!(pool.signal_failed(start), Some(Signal::Watch));
    assert_eq!(pool.submit(2).unwrap(), None);
    assert_eq!(pool.watch(WATCH_PERIOD, Nanos::MAX), (Some(start), false));
}

#[test]
fn a_pool_still_ends_if_its_last_thread_is_refused() {
    let pool = steady(2);
    let _ = pool.submit(1).unwrap();
    let mut first = pool.worker(0).unwrap();
    assert_eq!(first.next(), Step::Run(1));
    let start = pool.submit(2).unwrap().unwrap();
    assert!(!pool.end());
    assert_eq!([first.next(), first.next()], [Step::Run(2), Step::Exit { last: false }]);
    assert_eq!(pool.signal_failed(start), Some(Signal::Watch));
    assert_eq!(pool.watch(WATCH_PERIOD, Nanos::MAX), (Some(start), false));
    assert_eq!(pool.worker(1).unwrap().next(), Step::Exit { last: true });
}

#[test]
fn a_worker_that_went_idle_stands_in_for_a_refused_thread() {
    let pool = steady(2);
    let _ = pool.submit(1).unwrap();
    let mut worker = pool.worker(0).unwrap();
    assert_eq!(worker.next(), Step::Run(1));
    let start = pool.submit(2).unwrap().unwrap();
    assert_eq!([worker.next(), worker.next()], [Step::Run(2), Step::Sleep(None)]);
    assert_eq!(pool.submit(3).unwrap(), None);
    assert_eq!(pool.signal_failed(start), Some(Signal::Wake(0)));
}

#[test]
fn a_busy_worker_takes_over_from_a_brisk_one_that_blocks() {
    let (pool, blocked) = with_brisk_worker(2);
    let _ = blocked.submit(7).unwrap();
    let _ = pool.submit(8).unwrap();
    // The second worker stands for one that is running slow tasks, so the pool has no lookout.
    let mut busy = pool.worker(1).unwrap().running();
    let slow_task = || std::thread::sleep(std::time::Duration::from_nanos(super::pace::NAP));
    // The first review still sees the progress made before the block.
    slow_task();
    assert_eq!([busy.next(), busy.next()], [Step::Signal(Signal::Watch), Step::Run(8)]);
    let _ = pool.submit(9).unwrap();
    slow_task();
    assert_eq!(busy.next(), Step::Run(7));
}

#[test]
fn the_watch_times_the_queue_reports_a_stall_once_and_stops_when_nothing_waits() {
    let pool = steady(1);
    let _ = pool.submit(1).unwrap();
    let mut worker = pool.worker(0).unwrap();
    assert_eq!(worker.next(), Step::Run(1));
    assert_eq!(pool.submit(2).unwrap(), Some(Signal::Watch));
    let stalls = [100, 599, 600, 700].map(|now| pool.watch(now, 500));
    assert_eq!(stalls, [false, false, true, false].map(|stalled| (Some(Signal::Watch), stalled)));
    let stats = pool.stats(750);
    assert_eq!((stats.threads, stats.busy, stats.queued, stats.queue_wait), (1, 1, 1, 650));
    assert_eq!(worker.next(), Step::Run(2));
    assert_eq!(pool.watch(800, 500), (None, false));
    assert_eq!(pool.stats(800).queue_wait, 0);
}
