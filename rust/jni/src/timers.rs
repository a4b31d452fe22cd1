//! The process's timers. A key is checked against its shard, so a stale one is harmless.

use ironscope::engine::clock;
use ironscope::engine::timers::{Full, MAX_TIMERS_PER_SHARD, Rouse, Timers};
use jni::objects::JIntArray;
use once_cell::sync::OnceCell;

use crate::boundary::{Fault, Result, with_env};
use crate::stack;

/// The most timers that one call expires, and the least length of its array.
const BATCH: usize = 256;

/// Linux lets a timed sleep run this much over, and nearly always does, so the keeper asks for that much less.
const TIMER_SLACK: u64 = if cfg!(target_os = "linux") { 50_000 } else { 0 };

static TIMERS: OnceCell<Timers> = OnceCell::new();

fn timers() -> Result<&'static Timers> {
    TIMERS.get().ok_or_else(|| Fault::Internal("the timers are not set up".into()))
}

fn encode(rouse: Option<Rouse>) -> i32 {
    match rouse {
        None => 0,
        Some(Rouse::Wake) => 1,
        Some(Rouse::Start) => 2,
    }
}

natives! {
    fn setUpTimers(_, shards: i32, keep_alive: i64) -> () {
        TIMERS.get_or_init(|| Timers::new(shards as usize, keep_alive as u64));
        Ok(())
    }

    /// Returns `key << 2 | rouse`.
    fn addTimer(env, shard: i32, delay: i64) -> i32 {
        stack::reserve(env, stack::FOR_A_SIGNAL)?;
        let full = |Full| Fault::Limit(format!("Ironscope holds at most {MAX_TIMERS_PER_SHARD} timers per shard"));
        let (key, rouse) = timers()?.add(shard as usize, clock::now(), delay.max(0) as u64).map_err(full)?;
        Ok((key << 2) as i32 | encode(rouse))
    }

    fn cancelTimer(_, shard: i32, key: i32) -> i32 {
        Ok(encode(timers()?.cancel(shard as usize, key as u32)))
    }

    fn expireTimers(env, shard: i32, into: JIntArray<'_>) -> i32 {
        let mut keys = [0; BATCH];
        let count = timers()?.expire(shard as usize, clock::now(), &mut keys);
        if count > 0 {
            with_env(env, |env| into.set_region(env, 0, &keys.map(|key| key as i32)[..count]))?;
        }
        Ok(count as i32)
    }

    /// Returns how long to sleep, or -1 to retire.
    fn planTimers(_) -> i64 {
        let Some(time) = timers()?.plan(clock::now()) else { return Ok(-1) };
        let asked = if time == 0 { 0 } else { time.saturating_sub(TIMER_SLACK).max(1) };
        Ok(asked.min(i64::MAX as u64) as i64)
    }

    fn liveTimers(_) -> i64 {
        Ok(TIMERS.get().map_or(0, Timers::live) as i64)
    }
}
