//! Calls that overlap: each order forced once, and then left to chance.

use std::sync::{Arc, Barrier};
use std::thread;

use ironscope_ffi::host::{self, Outcome, TABLE};
use ironscope_ffi::{Handle, Status, VERSION};

use crate::support::{Log, complete, is_announced, listener, outcome, working};

const ROUNDS: usize = 2000;

/// Runs two calls against each other on each of many tasks, and returns their answers.
fn race<A: Send, B: Send>(
    tasks: &[(Handle, Log)],
    left: impl Fn(Handle, &Log) -> A + Send,
    right: impl Fn(Handle, &Log) -> B + Send,
) -> Vec<(A, B)> {
    fn side<T>(tasks: &[(Handle, Log)], start: &Barrier, call: impl Fn(Handle, &Log) -> T) -> Vec<T> {
        tasks.iter().inspect(|_| _ = start.wait()).map(|(task, log)| call(*task, log)).collect()
    }
    let start = &Barrier::new(2);
    thread::scope(|threads| {
        let left = threads.spawn(move || side(tasks, start, left));
        let right = side(tasks, start, right);
        left.join().unwrap().into_iter().zip(right).collect()
    })
}

fn many(make: impl Fn() -> (Handle, Log)) -> Vec<(Handle, Log)> {
    (0..ROUNDS).map(|_| make()).collect()
}

#[test]
fn completing_during_the_callback_neither_waits_nor_frees() {
    let (task, log, step) = (host::open(), Log::default(), Arc::new(Barrier::new(2)));
    let pause = step.clone();
    assert_eq!(log.register_with(task, VERSION, move || _ = (pause.wait(), pause.wait())), Status::Ok);
    assert!(!host::watch(task, listener));
    let canceller = thread::spawn(move || host::cancel(task, "now"));
    step.wait();

    assert_eq!(complete(task, b"late"), Status::Ok);
    assert!(log.events().is_empty() && !is_announced(task));

    step.wait();
    canceller.join().unwrap();
    assert_eq!(log.events(), ["cancel: now", "release"]);
    assert!(is_announced(task));
    assert_eq!(outcome(task), Outcome::Value(b"late".into()));
}

#[test]
fn the_callback_may_end_its_own_task() {
    let (task, log) = (host::open(), Log::default());
    assert_eq!(log.register_with(task, VERSION, move || assert_eq!((TABLE.stop)(task), Status::Ok)), Status::Ok);
    host::cancel(task, "now");
    assert_eq!(log.events(), ["cancel: now", "release"]);
    assert_eq!(outcome(task), Outcome::Stopped);
}

#[test]
fn cancel_against_register_is_never_missed() {
    let tasks = many(|| (host::open(), Log::default()));
    let answers = race(&tasks, |task, log| log.register(task), |task, _| host::cancel(task, "now"));
    for ((task, log), (registered, ())) in tasks.into_iter().zip(answers) {
        if registered == Status::Ok {
            assert_eq!((TABLE.stop)(task), Status::Ok);
            assert_eq!(log.events(), ["cancel: now", "release"]);
        } else {
            assert_eq!((registered, log.events()), (Status::Cancelled, vec![]));
        }
        assert_eq!(outcome(task), Outcome::Stopped);
    }
}

#[test]
fn cancel_against_complete_keeps_the_result_and_releases_last() {
    let tasks = many(working);
    let answers = race(&tasks, |task, _| complete(task, b"kept"), |task, _| host::cancel(task, "now"));
    for ((task, log), (completed, ())) in tasks.into_iter().zip(answers) {
        let events = log.events();
        assert!(events == ["release"] || events == ["cancel: now", "release"], "{events:?}");
        assert_eq!((completed, outcome(task)), (Status::Ok, Outcome::Value(b"kept".into())));
    }
}

#[test]
fn of_two_completions_at_once_one_wins() {
    let tasks = many(working);
    let answers = race(&tasks, |task, _| complete(task, b"left"), |task, _| complete(task, b"right"));
    for ((task, log), answers) in tasks.into_iter().zip(answers) {
        let winner = match answers {
            (Status::Ok, Status::StaleHandle) => "left",
            (Status::StaleHandle, Status::Ok) => "right",
            other => panic!("{other:?}"),
        };
        assert_eq!(outcome(task), Outcome::Value(winner.into()));
        assert_eq!(log.events(), ["release"]);
    }
}

#[test]
fn watch_against_complete_hears_of_the_end_once() {
    let tasks = many(working);
    let answers = race(&tasks, |task, _| host::watch(task, listener), |task, _| complete(task, b""));
    for ((task, _), (had_ended, _)) in tasks.into_iter().zip(answers) {
        assert_ne!(had_ended, is_announced(task));
        assert_eq!(host::take(task), Some(Outcome::Value(Vec::new())));
    }
}

#[test]
fn a_late_registration_is_either_awaited_or_refused() {
    let tasks = many(|| (host::open(), Log::default()));
    let answers = race(&tasks, |task, _| host::watch(task, listener), |task, log| log.register(task));
    for ((task, _), answers) in tasks.into_iter().zip(answers) {
        if answers == (false, Status::Ok) {
            assert_eq!((complete(task, b""), outcome(task)), (Status::Ok, Outcome::Value(Vec::new())));
        } else {
            assert_eq!((answers, outcome(task)), ((true, Status::StaleHandle), Outcome::Unregistered(None)));
        }
    }
}
