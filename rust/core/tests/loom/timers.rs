use std::rc::Rc;

use ironscope::engine::clock::Nanos;
use ironscope::engine::timers::{Rouse, Timers};
use loom::thread;

use crate::check;

/// A whole number of the wheel's ticks.
const SECOND: Nanos = 1 << 30;
const KEEP_ALIVE: Nanos = 10 * SECOND;

/// Timers whose keeper runs, and will retire if it finds nothing to do at `KEEP_ALIVE`.
fn with_keeper() -> Rc<Timers> {
    let timers = Timers::new(2, KEEP_ALIVE);
    assert_eq!(timers.plan(0), Some(KEEP_ALIVE));
    Rc::new(timers)
}

fn spawn<T: 'static>(timers: &Rc<Timers>, body: impl FnOnce(&Timers) -> T + 'static) -> thread::JoinHandle<T> {
    let timers = Rc::clone(timers);
    thread::spawn(move || body(&timers))
}

#[test]
fn fire_against_cancel() {
    check(|| {
        let timers = with_keeper();
        let [contested, bystander] = [SECOND; 2].map(|delay| timers.add(0, 0, delay).unwrap().0);
        let canceller = spawn(&timers, move |timers| timers.cancel(0, contested));
        let mut keys = [0; 4];
        let count = timers.expire(0, SECOND, &mut keys);
        canceller.join().unwrap();
        assert!(keys[..count] == [contested, bystander] || keys[..count] == [bystander]);
        assert_eq!((timers.live(), timers.plan(SECOND)), (0, Some(KEEP_ALIVE)));
    });
}

#[test]
fn add_against_the_keeper_going_to_sleep() {
    check(|| {
        let timers = with_keeper();
        // The keeper has woken for this timer, so its old plan lies in the past.
        let _ = timers.add(0, 0, SECOND).unwrap();
        assert_eq!(timers.expire(0, SECOND, &mut [0; 4]), 1);
        let keeper = spawn(&timers, |timers| timers.plan(SECOND));
        let (_, rouse) = timers.add(1, SECOND, SECOND).unwrap();
        let sleep = keeper.join().unwrap();
        assert!(rouse == Some(Rouse::Wake) || sleep == Some(SECOND), "it sleeps for {sleep:?}");
    });
}

#[test]
fn add_against_the_keeper_retiring() {
    check(|| {
        let timers = with_keeper();
        let keeper = spawn(&timers, |timers| timers.plan(KEEP_ALIVE));
        let (_, rouse) = timers.add(1, KEEP_ALIVE, SECOND).unwrap();
        match keeper.join().unwrap() {
            None => assert_eq!(rouse, Some(Rouse::Start)),
            sleep => assert_eq!(sleep, Some(SECOND)),
        }
    });
}

#[test]
fn nobody_relies_on_a_keeper_whose_thread_may_be_refused() {
    check(|| {
        let timers = Rc::new(Timers::new(2, KEEP_ALIVE));
        let other = spawn(&timers, |timers| timers.add(0, 0, SECOND).unwrap().1);
        let (_, rouse) = timers.add(1, 0, 2 * SECOND).unwrap();
        assert_eq!([rouse, other.join().unwrap()], [Some(Rouse::Start); 2]);
    });
}
