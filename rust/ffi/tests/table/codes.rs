//! Each answer of each function.

use std::ptr::{null, null_mut};

use ironscope_ffi::host::{self, Outcome, TABLE};
use ironscope_ffi::{Handle, Status, VERSION};

use crate::support::{Log, complete, fail, outcome, working};

fn every_call(task: Handle) -> [Status; 5] {
    [Log::default().register(task), (TABLE.check)(task), complete(task, b"x"), fail(task, 1, c"x"), (TABLE.stop)(task)]
}

#[test]
fn a_result_is_copied_and_the_data_released() {
    let (task, log) = working();
    assert_eq!((TABLE.check)(task), Status::Ok);
    assert_eq!(complete(task, &[0, 1, 255]), Status::Ok);
    assert_eq!(log.events(), ["release"]);
    assert_eq!(outcome(task), Outcome::Value(vec![0, 1, 255]));
}

#[test]
fn callbacks_and_an_empty_result_may_be_null() {
    let task = host::open();
    // SAFETY: null is allowed for each.
    assert_eq!(unsafe { (TABLE.register_task)(task, VERSION, None, None, null_mut()) }, Status::Ok);
    host::cancel(task, "enough");
    // SAFETY: as above.
    assert_eq!(unsafe { (TABLE.complete)(task, null(), 0) }, Status::Ok);
    assert_eq!(outcome(task), Outcome::Value(Vec::new()));
}

#[test]
fn a_failure_keeps_its_code_and_survives_bad_utf8() {
    let (task, _) = working();
    assert_eq!(fail(task, -7, c"caf\xe9"), Status::Ok);
    assert_eq!(outcome(task), Outcome::Failure(-7, "caf\u{fffd}".into()));
}

#[test]
fn the_first_cause_arrives_once_and_whole() {
    let (task, log) = working();
    host::cancel(task, "first\0é");
    host::cancel(task, "second");
    assert_eq!((TABLE.check)(task), Status::Cancelled);
    assert_eq!((TABLE.stop)(task), Status::Ok);
    assert_eq!(log.events(), ["cancel: first\u{fffd}é", "release"]);
    assert_eq!(outcome(task), Outcome::Stopped);
}

#[test]
fn a_cancelled_task_cannot_be_registered() {
    let (task, log) = (host::open(), Log::default());
    host::cancel(task, "early");
    assert_eq!(log.register(task), Status::Cancelled);
    assert_eq!(outcome(task), Outcome::Stopped);
    assert!(log.events().is_empty());
}

#[test]
fn stopping_without_a_cancellation_is_a_failure() {
    let (task, _) = working();
    assert_eq!((TABLE.stop)(task), Status::Ok);
    assert_eq!(outcome(task), Outcome::Failure(0, "it stopped, but was not cancelled".into()));
}

#[test]
fn null_and_unknown_handles_are_refused() {
    assert_eq!(every_call(Handle(0)), [Status::NullHandle; 5]);
    for unknown in [1, 2, u64::MAX, &raw const TABLE as u64] {
        assert_eq!(every_call(Handle(unknown)), [Status::StaleHandle; 5]);
    }
}

#[test]
fn an_ended_task_is_stale_and_keeps_its_first_outcome() {
    let (task, log) = working();
    assert_eq!(complete(task, b"first"), Status::Ok);
    assert_eq!(every_call(task), [Status::StaleHandle; 5]);
    host::cancel(task, "late");
    assert_eq!(outcome(task), Outcome::Value(b"first".into()));
    assert_eq!(every_call(task), [Status::StaleHandle; 5]);
    assert_eq!(log.events(), ["release"]);
}

#[test]
fn a_version_that_is_not_offered_is_refused() {
    for version in [0, VERSION + 1] {
        let task = host::open();
        assert_eq!(Log::default().register_with(task, version, || ()), Status::WrongVersion);
        assert_eq!(outcome(task), Outcome::Unregistered(Some(version)));
    }
}

#[test]
fn a_second_registration_leaves_the_first_in_place() {
    let ((task, first), second) = (working(), Log::default());
    assert_eq!(second.register(task), Status::AlreadyRegistered);
    assert_eq!(complete(task, b""), Status::Ok);
    assert_eq!(outcome(task), Outcome::Value(Vec::new()));
    assert_eq!((first.events(), second.events()), (vec!["release".into()], vec![]));
}

#[test]
fn an_unregistered_task_cannot_be_ended() {
    let task = host::open();
    assert_eq!([complete(task, b"x"), fail(task, 1, c"x"), (TABLE.stop)(task)], [Status::NotRegistered; 3]);
    assert_eq!(outcome(task), Outcome::Unregistered(None));
}

#[test]
fn a_bad_argument_ends_the_task_with_a_failure() {
    let check = |call: &dyn Fn(Handle) -> Status, code, message: &str| {
        let (task, log) = working();
        assert_eq!(call(task), Status::BadArgument);
        assert_eq!(call(task), Status::StaleHandle);
        assert_eq!(outcome(task), Outcome::Failure(code, message.into()));
        assert_eq!(log.events(), ["release"]);
    };
    // SAFETY: each is refused before anything is read.
    unsafe {
        check(&|task| (TABLE.complete)(task, null(), 3), 0, "its result of 3 bytes is a null pointer");
        check(&|task| (TABLE.fail)(task, 5, null()), 5, "its message is a null pointer");
        let too_large = "its result of 2147483640 bytes is over the limit of 2147483639";
        check(&|task| (TABLE.complete)(task, c"x".as_ptr().cast(), 2_147_483_640), 0, too_large);
    }
}
