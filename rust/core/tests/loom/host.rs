//! A pool's host that only notes signals while the threads race, and carries them out afterwards.
//!
//! It therefore adds no ordering that could hide a missing fence, and a lost wake-up shows as a task
//! that has not run when no signal is left. It ignores the watch, which would make up for one.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use ironscope::engine::clock;
use ironscope::engine::pool::{Config, Pool, Signal, Step, Worker};
use loom::thread::{self, JoinHandle};

/// A task that holds its worker for good.
pub const BLOCKS: u32 = 100;

/// A worker with its slot, and how long it sleeps.
type Parked = (u32, Worker<u32>, Option<u64>);

pub struct Host {
    pub pool: Arc<Pool<u32>>,
    /// How often the pool's end has been announced.
    pub ends: Cell<u32>,
    ran: RefCell<Vec<u32>>,
    signals: RefCell<VecDeque<Signal>>,
    parked: RefCell<Vec<Parked>>,
}

impl Host {
    pub fn new(config: Config) -> Rc<Self> {
        let (ends, ran, signals, parked) = Default::default();
        clock::pass(0);
        Rc::new(Self { pool: Pool::new(config), ends, ran, signals, parked })
    }

    /// Returns whether the pool took the task.
    pub fn submit(&self, task: u32) -> bool {
        self.pool.submit(task).map(|signal| self.note(signal)).is_ok()
    }

    pub fn note(&self, signal: Option<Signal>) {
        self.signals.borrow_mut().extend(signal.filter(|&signal| signal != Signal::Watch));
    }

    pub fn end(&self, threads: u32) {
        let ended = self.pool.end();
        self.ends.set(self.ends.get() + u32::from(ended));
        self.signals.borrow_mut().extend((0..threads).map(Signal::Wake));
    }

    /// Carries out the oldest signal, which must be for a thread that is not running.
    pub fn signalled(&self) -> (u32, Worker<u32>) {
        let signal = self.signals.borrow_mut().pop_front();
        self.carry_out(signal.expect("a signal")).expect("a worker")
    }

    /// Takes a worker's steps until it has a task, which it returns, or until it parks or ends.
    pub fn next_task(&self, slot: u32, mut worker: Worker<u32>) -> Option<(u32, Worker<u32>)> {
        loop {
            match worker.next() {
                Step::Run(task) => {
                    self.ran.borrow_mut().push(task);
                    return Some((task, worker));
                }
                Step::Signal(signal) => self.note(Some(signal)),
                Step::Sleep(time) => break self.parked.borrow_mut().push((slot, worker, time)),
                Step::Exit { last } => break self.ends.set(self.ends.get() + u32::from(last)),
            }
        }
        None
    }

    /// A worker that has just been given a task.
    pub fn busy_worker(&self, task: u32) -> (u32, Worker<u32>) {
        self.submit(task);
        let (slot, worker) = self.signalled();
        (slot, self.next_task(slot, worker).expect("a task").1)
    }

    /// Runs a worker until it blocks, parks or ends.
    pub fn drive(&self, (slot, mut worker): (u32, Worker<u32>)) {
        while let Some((..BLOCKS, next)) = self.next_task(slot, worker) {
            worker = next;
        }
    }

    pub fn spawn<T: 'static>(self: &Rc<Self>, body: impl FnOnce(&Self) -> T + 'static) -> JoinHandle<T> {
        let host = Rc::clone(self);
        thread::spawn(move || body(&host))
    }

    /// Once the race is over: carries out every signal, and returns the tasks that have run.
    pub fn settle(&self) -> Vec<u32> {
        self.settle_after_naps(0)
    }

    pub fn settle_after_naps(&self, most: usize) -> Vec<u32> {
        for naps in 0..=most {
            while let Some(signal) = { self.signals.borrow_mut().pop_front() } {
                self.carry_out(signal).into_iter().for_each(|worker| self.drive(worker));
            }
            let napper = self.parked.borrow().iter().find_map(|&(slot, _, time)| Some((slot, time?)));
            let Some((slot, time)) = napper.filter(|_| naps < most) else { break };
            clock::pass(time);
            self.note(Some(Signal::Wake(slot)));
        }
        let mut ran = self.ran.borrow().clone();
        ran.sort_unstable();
        ran
    }

    fn carry_out(&self, signal: Signal) -> Option<(u32, Worker<u32>)> {
        match signal {
            Signal::Start(slot) => Some((slot, self.pool.worker(slot).expect("a vacant slot"))),
            Signal::Wake(slot) => {
                let mut parked = self.parked.borrow_mut();
                let position = parked.iter().position(|&(parked, ..)| parked == slot)?;
                Some((slot, parked.remove(position).1))
            }
            Signal::Watch => None,
        }
    }
}
