//! Standard threads for the engine's scheduler.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use tokio::runtime::Handle;

use super::node::{Node, Role};
use crate::engine::clock::{self, Nanos};
use crate::engine::pool::{Config, Pool, Signal, Step, WATCH_PERIOD};
use crate::engine::sync::Mutex;

const SHARED_THREADS: u32 = 512;
const SHARED_KEEP_ALIVE: Nanos = 10_000_000_000;

static SHARED: LazyLock<Arc<Threads>> =
    LazyLock::new(|| Threads::new("ironscope", SHARED_THREADS, Some(SHARED_KEEP_ALIVE)));

pub(super) trait Job: Send + Sync {
    fn run(&self);
}

pub(super) struct Threads {
    pub pool: Arc<Pool<Arc<dyn Job>>>,
    name: String,
    by_slot: Box<[Mutex<Option<Thread>>]>,
    /// The threads to join at the end. `None` for a pool whose threads retire.
    started: Option<Mutex<Vec<JoinHandle<()>>>>,
    /// Whether the system refused a thread, and no retry is under way.
    refused: AtomicBool,
}

impl Threads {
    pub(super) fn new(name: &str, threads: u32, keep_alive: Option<Nanos>) -> Arc<Self> {
        static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
        Arc::new(Self {
            pool: Pool::new(Config { keep_alive, ..Config::new(threads, *CORES as u32) }),
            // A thread's name cannot hold a NUL.
            name: name.replace('\0', " "),
            by_slot: (0..threads).map(|_| Mutex::default()).collect(),
            started: keep_alive.is_none().then(Mutex::default),
            refused: AtomicBool::new(false),
        })
    }

    /// The pool that runs a scope's calls.
    pub(super) fn of(scope: &Node) -> &Arc<Self> {
        match &scope.role {
            Role::Closeable(owner) => owner.threads.as_ref(),
            _ => None,
        }
        .unwrap_or_else(|| &SHARED)
    }

    pub(super) fn submit(self: &Arc<Self>, job: Arc<dyn Job>, runtime: &Handle) {
        let Ok(signal) = self.pool.submit(job) else { unreachable!("a call holds its scope, and so its pool") };
        signal.into_iter().for_each(|signal| self.signal(signal));
        // A worker that is refused a colleague runs the queue itself, so only submitters need to retry.
        if self.refused.load(Relaxed) && self.refused.swap(false, Relaxed) {
            runtime.spawn(Retry { threads: Arc::clone(self), done: false }.run());
        }
    }

    /// Tells the workers to end. Returns true if there never was one.
    pub(super) fn end(&self) -> bool {
        let unused = self.pool.end();
        (0..self.by_slot.len()).for_each(|slot| self.unpark(slot));
        unused
    }

    /// Blocks until the threads of a pool that is ending are gone.
    pub(super) fn join(&self) {
        let Some(started) = &self.started else { return };
        loop {
            // Read first: a worker that the pool counts may not be in the list yet.
            let all_listed = self.pool.stats(0).threads == 0;
            let next = started.lock().pop();
            match next {
                Some(thread) => drop(thread.join()),
                None if all_listed => return,
                None => thread::yield_now(),
            }
        }
    }

    fn signal(self: &Arc<Self>, signal: Signal) {
        match signal {
            Signal::Wake(slot) => self.unpark(slot as usize),
            Signal::Start(slot) if self.start(slot).is_err() => self.note_refusal(signal),
            // The watch times queues for stall reports, which this host does not make.
            Signal::Start(_) | Signal::Watch => {}
        }
    }

    fn note_refusal(self: &Arc<Self>, signal: Signal) {
        let instead = self.pool.signal_failed(signal);
        self.refused.store(true, Relaxed);
        instead.into_iter().for_each(|signal| self.signal(signal));
    }

    fn unpark(&self, slot: usize) {
        self.by_slot[slot].lock().iter().for_each(Thread::unpark);
    }

    fn start(self: &Arc<Self>, slot: u32) -> std::io::Result<()> {
        let threads = Arc::clone(self);
        let mut started = self.started.as_ref().map(Mutex::lock);
        let thread = thread::Builder::new().name(format!("{}-{}", self.name, slot + 1));
        let thread = thread.spawn(move || threads.work(slot))?;
        if let Some(started) = &mut started {
            started.push(thread);
        }
        Ok(())
    }

    fn work(self: Arc<Self>, slot: u32) {
        *self.by_slot[slot as usize].lock() = Some(thread::current());
        let mut worker = self.pool.worker(slot).expect("a slot is started once at a time");
        loop {
            match worker.next() {
                // Only the destructor of a late value can panic this far, and the panic hook has reported it.
                Step::Run(job) => drop(catch_unwind(AssertUnwindSafe(move || job.run()))),
                Step::Signal(signal) => self.signal(signal),
                Step::Sleep(Some(nanos)) => thread::park_timeout(Duration::from_nanos(nanos)),
                Step::Sleep(None) => thread::park(),
                Step::Exit { .. } => return,
            }
        }
    }
}

/// Asks for a thread until the system grants one. If its runtime drops it first, the next submitter takes over.
struct Retry {
    threads: Arc<Threads>,
    done: bool,
}

impl Retry {
    async fn run(mut self) {
        loop {
            let threads = &self.threads;
            threads.pool.watch(clock::now(), Nanos::MAX).0.into_iter().for_each(|signal| threads.signal(signal));
            self.done = !threads.refused.swap(false, Relaxed);
            if self.done {
                return;
            }
            tokio::time::sleep(Duration::from_nanos(WATCH_PERIOD)).await;
        }
    }
}

impl Drop for Retry {
    fn drop(&mut self) {
        self.threads.refused.fetch_or(!self.done, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

    use super::*;

    impl Job for UnboundedSender<Thread> {
        fn run(&self) {
            self.send(thread::current()).unwrap();
        }
    }

    #[test]
    fn a_refused_thread_is_asked_for_again_even_if_a_runtime_ends_meanwhile() {
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let (threads, (job, mut ran)) = (Threads::new("refused", 1, None), unbounded_channel());
        let job: Arc<dyn Job> = Arc::new(job);
        let Ok(Some(start)) = threads.pool.submit(Arc::clone(&job)) else { panic!("no thread was asked for") };
        threads.note_refusal(start);
        threads.submit(Arc::clone(&job), runtime().handle());
        assert!(ran.is_empty());
        runtime().block_on(async {
            threads.submit(job, &Handle::current());
            for _ in 0..3 {
                assert_eq!(ran.recv().await.unwrap().name(), Some("refused-1"));
            }
        });
        assert!(!threads.end());
        threads.join();
    }

    #[tokio::test]
    async fn an_idle_thread_stands_in_for_a_refused_one() {
        let (threads, (job, mut ran)) = (Threads::new("few", 2, None), unbounded_channel());
        let Ok(Some(Signal::Start(0))) = threads.pool.submit(Arc::new(job.clone())) else { panic!("no first thread") };
        // This thread plays the first worker up to its sleep, while the second is yet to be refused.
        let mut worker = threads.pool.worker(0).unwrap();
        assert!(matches!(worker.next(), Step::Run(_)));
        let Ok(Some(start)) = threads.pool.submit(Arc::new(job.clone())) else { panic!("no second thread") };
        assert!(matches!([worker.next(), worker.next()], [Step::Run(_), Step::Sleep(None)]));
        assert!(matches!(threads.pool.submit(Arc::new(job)), Ok(None)));
        // It gets its wake-up through the permit of a thread that only waits for that.
        let (woken, mut wake_up) = unbounded_channel();
        let sleeper = thread::spawn(move || {
            thread::park();
            woken.send(()).unwrap();
        });
        *threads.by_slot[0].lock() = Some(sleeper.thread().clone());
        threads.note_refusal(start);
        tokio::time::timeout(Duration::from_secs(60), wake_up.recv()).await.expect("the idle worker was not woken");
        let job = std::iter::repeat_with(|| worker.next()).take(2).find_map(|step| match step {
            Step::Run(job) => Some(job),
            _ => None,
        });
        job.unwrap().run();
        assert!(ran.try_recv().is_ok());
    }

    #[tokio::test]
    async fn an_idle_thread_retires_and_the_next_call_starts_another() {
        let (threads, (job, mut ran)) = (Threads::new("brief", 1, Some(1_000_000)), unbounded_channel());
        let mut ids = Vec::new();
        for _ in 0..2 {
            threads.submit(Arc::new(job.clone()), &Handle::current());
            ids.push(ran.recv().await.unwrap().id());
            // Each thread has a reference until it ends.
            while Arc::strong_count(&threads) > 1 {
                thread::yield_now();
            }
        }
        assert_ne!(ids[0], ids[1]);
    }
}
