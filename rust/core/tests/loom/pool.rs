use std::rc::Rc;

use ironscope::engine::clock::{self, Nanos};
use ironscope::engine::pool::{Config, Worker};

use crate::check;
use crate::host::{BLOCKS, Host};

/// A pool in which no worker is ever brisk.
fn steady(threads: u32) -> Config {
    Config { brisk_pace: 0, ..Config::new(threads, 2) }
}

/// A pool of two. Its first worker is brisk and is running a task; tasks 0 and 1 have started.
fn with_brisk_worker() -> (Rc<Host>, Worker<u32>) {
    let host = Host::new(Config { brisk_pace: Nanos::MAX, ..Config::new(2, 2) });
    let (slot, worker) = host.busy_worker(0);
    // The pool's other thread has yet to take up this signal.
    host.submit(1);
    let (_, worker) = host.next_task(slot, worker).unwrap();
    (host, worker)
}

/// Races `worker`, which is about to run out of tasks, against the submission of task 1.
fn last_task_against_submit(config: Config) {
    check(move || {
        let host = Host::new(config);
        let worker = host.busy_worker(0);
        let worker = host.spawn(|host| host.drive(worker));
        host.submit(1);
        worker.join().unwrap();
        assert_eq!(host.settle(), [0, 1]);
    });
}

#[test]
fn submit_against_park() {
    last_task_against_submit(steady(1));
    last_task_against_submit(steady(2));
}

#[test]
fn submit_against_retirement() {
    last_task_against_submit(Config { keep_alive: Some(0), ..steady(1) });
    last_task_against_submit(Config { keep_alive: Some(0), ..steady(2) });
}

#[test]
fn submit_against_a_lone_lookout_that_takes_a_task_and_blocks() {
    check(|| {
        let host = Host::new(steady(2));
        host.submit(BLOCKS);
        let lookout = host.signalled();
        let lookout = host.spawn(|host| host.drive(lookout));
        host.submit(1);
        lookout.join().unwrap();
        assert_eq!(host.settle(), [1, BLOCKS]);
    });
}

#[test]
fn two_submitters_start_a_thread_for_each_blocking_task() {
    check(|| {
        let host = Host::new(steady(2));
        let other = host.spawn(|host| host.submit(BLOCKS + 1));
        host.submit(BLOCKS);
        host.settle();
        other.join().unwrap();
        assert_eq!(host.settle(), [BLOCKS, BLOCKS + 1]);
    });
}

#[test]
fn submit_against_close() {
    for has_worker in [true, false] {
        check(move || {
            let host = Host::new(steady(1));
            let worker = has_worker.then(|| host.busy_worker(0));
            let closer = host.spawn(|host| {
                host.end(1);
                assert!(!host.submit(2), "an ended pool took a task");
                worker.into_iter().for_each(|worker| host.drive(worker));
            });
            let accepted = host.submit(1);
            closer.join().unwrap();
            let expected: Vec<_> = has_worker.then_some(0).into_iter().chain(accepted.then_some(1)).collect();
            assert_eq!((host.settle(), host.ends.get(), host.pool.stats(0).threads), (expected, 1, 0));
        });
    }
}

#[test]
fn close_against_park() {
    check(|| {
        let host = Host::new(steady(1));
        let worker = host.busy_worker(0);
        let worker = host.spawn(|host| host.drive(worker));
        host.end(1);
        worker.join().unwrap();
        assert_eq!((host.settle(), host.ends.get()), (vec![0], 1));
    });
}

#[test]
fn a_brisk_worker_hands_off_and_blocks() {
    // The lookout either finds the worker within its pace and naps, or demotes it and goes to sleep.
    for stalled_for in [0, 1_000_000] {
        check(move || {
            let (host, brisk) = with_brisk_worker();
            clock::pass(stalled_for);
            let lookout = host.signalled();
            let lookout = host.spawn(|host| host.drive(lookout));
            host.note(brisk.submit(2).unwrap());
            lookout.join().unwrap();
            assert_eq!(host.settle_after_naps(2), [0, 1, 2]);
        });
    }
}

#[test]
fn submit_against_a_brisk_worker_that_stops_while_the_lookout_naps() {
    check(|| {
        let (host, brisk) = with_brisk_worker();
        host.drive(host.signalled());
        let brisk = host.spawn(|host| host.drive((0, brisk)));
        host.submit(2);
        brisk.join().unwrap();
        assert_eq!(host.settle(), [0, 1, 2]);
    });
}

#[test]
fn a_batch_on_its_way_to_a_lane_against_the_lookout_leaving() {
    check(|| {
        let (host, brisk) = with_brisk_worker();
        let lookout = host.signalled();
        host.submit(BLOCKS);
        host.submit(2);
        let brisk = host.spawn(|host| host.drive((0, brisk)));
        clock::pass(1_000_000);
        host.drive(lookout);
        brisk.join().unwrap();
        assert_eq!(host.settle_after_naps(2), [0, 1, 2, BLOCKS]);
    });
}
