//! Pools of tickets, each of which stands for a task on the JVM's heap.
//!
//! These calls are made for every task, so their handles are pointers, kept alive by construction:
//!
//! - A pool's is freed once the `Pool` object that holds it in a private field is unreachable. Each call
//!   keeps that object reachable until it returns.
//! - A worker's is made, used and freed by one thread, which forgets it on freeing it.

use std::sync::Arc;

use ironscope::engine::clock;
use ironscope::engine::pool::{Config, Ended, Pool, Signal, Step, Worker};
use jni::objects::JLongArray;

use crate::boundary::{Fault, long_array};
use crate::stack;

type Ticket = u32;

const ENDED: i32 = -1;
const STALLED: i32 = 1 << 30;

fn encode(signal: Option<Signal>) -> i32 {
    match signal {
        None => 0,
        Some(Signal::Wake(slot)) => (slot << 2 | 1) as i32,
        Some(Signal::Start(slot)) => (slot << 2 | 2) as i32,
        Some(Signal::Watch) => 3,
    }
}

fn decode(signal: i32) -> Signal {
    match signal & 3 {
        1 => Signal::Wake(signal as u32 >> 2),
        2 => Signal::Start(signal as u32 >> 2),
        _ => Signal::Watch,
    }
}

fn submitted(outcome: Result<Option<Signal>, Ended<Ticket>>) -> i32 {
    outcome.map_or(ENDED, encode)
}

/// # Safety
///
/// `handle` must come from `newPool`, and not be freed while the result is in use.
unsafe fn pool<'a>(handle: i64) -> &'a Arc<Pool<Ticket>> {
    // SAFETY: passed on to the caller.
    unsafe { &*(handle as *const Arc<Pool<Ticket>>) }
}

natives! {
    fn newPool(_, threads: i32, cores: i32, keep_alive: i64, brisk_pace: i64) -> i64 {
        let mut config = Config::new(threads as u32, cores as u32);
        config.keep_alive = u64::try_from(keep_alive).ok();
        config.brisk_pace = u64::try_from(brisk_pace).unwrap_or(config.brisk_pace);
        Ok(Box::into_raw(Box::new(Pool::<Ticket>::new(config))) as i64)
    }

    fn freePool(_, handle: i64) -> () {
        // SAFETY: a phantom reference is queued once, and only when nothing else can use the handle.
        drop(unsafe { Box::from_raw(handle as *mut Arc<Pool<Ticket>>) });
        Ok(())
    }

    fn submit(env, handle: i64, ticket: i32) -> i32 {
        stack::reserve(env, stack::FOR_A_SIGNAL)?;
        // SAFETY: the caller keeps the pool reachable.
        Ok(submitted(unsafe { pool(handle) }.submit(ticket as Ticket)))
    }

    fn signalFailed(_, handle: i64, signal: i32) -> i32 {
        // SAFETY: the caller keeps the pool reachable.
        Ok(encode(unsafe { pool(handle) }.signal_failed(decode(signal))))
    }

    fn watch(_, handle: i64, stall_after: i64) -> i32 {
        // SAFETY: the caller keeps the pool reachable.
        let (signal, stalled) = unsafe { pool(handle) }.watch(clock::now(), stall_after as u64);
        Ok(encode(signal) | if stalled { STALLED } else { 0 })
    }

    fn endPool(_, handle: i64) -> bool {
        // SAFETY: the caller keeps the pool reachable.
        Ok(unsafe { pool(handle) }.end())
    }

    fn isEnding(_, handle: i64) -> bool {
        // SAFETY: the caller keeps the pool reachable.
        Ok(unsafe { pool(handle) }.is_ending())
    }

    fn poolStats(env, handle: i64) -> JLongArray<'_> {
        // SAFETY: the caller keeps the pool reachable.
        let stats = unsafe { pool(handle) }.stats(clock::now());
        let figures = [stats.threads.into(), stats.busy.into(), stats.queued, stats.queue_wait, stats.finished];
        long_array(env, &figures.map(|figure: u64| figure as i64))
    }

    fn newWorker(_, handle: i64, slot: i32) -> i64 {
        // SAFETY: the caller keeps the pool reachable.
        let worker = unsafe { pool(handle) }.worker(slot as u32);
        let worker = worker.ok_or_else(|| Fault::Internal(format!("slot {slot} has a worker already")))?;
        Ok(Box::into_raw(Box::new(worker)) as i64)
    }

    fn freeWorker(_, handle: i64) -> () {
        // SAFETY: only the worker's thread has the handle, and forgets it now.
        drop(unsafe { Box::from_raw(handle as *mut Worker<Ticket>) });
        Ok(())
    }

    fn submitFromWorker(env, handle: i64, ticket: i32) -> i32 {
        stack::reserve(env, stack::FOR_A_SIGNAL)?;
        // SAFETY: only the worker's thread has the handle, and nothing re-enters the JVM from here on.
        Ok(submitted(unsafe { &*(handle as *const Worker<Ticket>) }.submit(ticket as Ticket)))
    }

    /// `yielded` is a ticket to queue again, or negative. Returns a ticket, or the complement of `value << 2 | kind`.
    fn nextStep(_, handle: i64, yielded: i32) -> i64 {
        // SAFETY: only the worker's thread has the handle, and no call here re-enters the JVM.
        let worker = unsafe { &mut *(handle as *mut Worker<Ticket>) };
        Ok(match if yielded < 0 { worker.next() } else { worker.next_after_yield(yielded as Ticket) } {
            Step::Run(ticket) => ticket.into(),
            Step::Signal(signal) => !(i64::from(encode(Some(signal))) << 2),
            Step::Sleep(time) => !((time.unwrap_or(0).min(1 << 60) as i64) << 2 | 1),
            Step::Exit { last } => !(i64::from(last) << 2 | 2),
        })
    }
}
