//! Runs a tokio future as a native task.

use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_void};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::{fmt, io, iter, panic};

use once_cell::sync::OnceCell;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::SetOnce;

use crate::{Api, Handle, Status, Table, VERSION, c_text, stay_loaded};

/// Why a future did not produce its value. Kotlin gets a `NativeTaskException` with its message and those of its
/// sources, and with the system's error code if one of them is an [`io::Error`]. [`Cancelled`] is no failure.
pub type Failure = Box<dyn Error + Send + Sync>;

/// The task was cancelled. It displays as the message of Kotlin's cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cancelled(Arc<str>);

impl fmt::Display for Cancelled {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Error for Cancelled {}

/// Tells a future that its caller or its scope has cancelled it.
#[derive(Clone, Debug)]
pub struct Cancellation(Arc<SetOnce<Cancelled>>);

impl Cancellation {
    /// Fails if the task has been cancelled.
    pub fn check(&self) -> Result<(), Cancelled> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }

    /// Runs `future`, or drops it as soon as the task is cancelled.
    pub async fn guard<F: Future>(&self, future: F) -> Result<F::Output, Cancelled> {
        // Assigned, not returned: Rust leaks a value that is being returned when a local's drop panics.
        let outcome;
        {
            let (mut future, mut cancelled) = (pin!(future), pin!(self.0.wait()));
            // A value that is ready goes first, so that it is not dropped.
            outcome = poll_fn(|context| match future.as_mut().poll(context) {
                Poll::Ready(value) => Poll::Ready(Ok(value)),
                Poll::Pending => cancelled.as_mut().poll(context).map(|cause| Err(cause.clone())),
            })
            .await;
        }
        outcome
    }
}

/// Runs `future` as `task`, and hands its bytes or its failure to Kotlin. A panic is a failure. Cancellation drops
/// the future, and Kotlin goes on only after that.
///
/// It runs on a multi-threaded runtime that starts on first use, with every driver that your tokio features
/// include. Its threads are unknown to the JVM, and never keep it from exiting.
///
/// The future is dropped unpolled unless the answer is [`Status::Ok`]. Kotlin then throws by itself, so the answer
/// may be ignored.
pub fn spawn<T: Into<Vec<u8>>>(
    api: Api,
    task: Handle,
    future: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Status {
    spawn_cooperative(api, task, |cancellation| async move { cancellation.guard(future).await? })
}

/// As [`spawn`], for work that cleans up asynchronously or wants to know the cause. Its future is never dropped
/// early. It hears of cancellation through its [`Cancellation`], and returns that [`Cancelled`] when it has stopped.
///
/// ```
/// # use ironscope_ffi::{Api, Handle};
/// # async fn upload() -> std::io::Result<String> { Ok("receipt".into()) }
/// # async fn roll_back(_reason: String) -> std::io::Result<()> { Ok(()) }
/// # fn start(api: Api, task: Handle) {
/// ironscope_ffi::spawn_cooperative(api, task, |cancellation| async move {
///     match cancellation.guard(upload()).await {
///         Ok(receipt) => Ok(receipt?),
///         Err(cancelled) => {
///             roll_back(cancelled.to_string()).await?;
///             Err(cancelled.into())
///         }
///     }
/// });
/// # }
/// ```
pub fn spawn_cooperative<T, F>(api: Api, task: Handle, work: impl FnOnce(Cancellation) -> F + Send + 'static) -> Status
where
    T: Into<Vec<u8>>,
    F: Future<Output = Result<T, Failure>> + Send + 'static,
{
    let Some(table) = api.table() else { return Status::NullHandle };
    let cancellation = Cancellation(Arc::default());
    let user_data = Arc::into_raw(cancellation.0.clone()).cast_mut().cast();
    // SAFETY: the callbacks take `user_data` for what it is, and any thread may use it.
    let status = unsafe { (table.register_task)(task, VERSION, Some(on_cancel), Some(on_release), user_data) };
    if status != Status::Ok {
        // SAFETY: nothing is registered, so the reference is still ours.
        unsafe { on_release(user_data) };
        return status;
    }
    // All of the user's code runs in this future, whose panic tokio catches.
    let work = async move { Ending::of(work(cancellation).await.map(Into::into)) };
    match runtime() {
        Ok(runtime) => drop(runtime.spawn(async move {
            tokio::spawn(work).await.unwrap_or_else(|panic| Ending::of(Err(panic.into()))).report(table, task);
        })),
        Err(error) => Ending::of(Err(error.into())).report(table, task),
    }
    status
}

enum Ending {
    Value(Vec<u8>),
    Failure(i32, CString),
    Stopped,
}

impl Ending {
    fn of(result: Result<Vec<u8>, Failure>) -> Self {
        let failure = match result {
            Ok(bytes) => return Self::Value(bytes),
            Err(failure) => failure,
        };
        let chain = || iter::successors(Some(&*failure as &(dyn Error + 'static)), |&error| error.source());
        if chain().any(|error| error.is::<Cancelled>()) {
            return Self::Stopped;
        }
        let code = chain().find_map(|error| error.downcast_ref::<io::Error>()?.raw_os_error());
        Self::Failure(code.unwrap_or(0), c_text(&chain().map(ToString::to_string).collect::<Vec<_>>().join(": ")))
    }

    fn report(self, table: &Table, task: Handle) {
        match self {
            // SAFETY: the pointer and the length describe `bytes`.
            Self::Value(bytes) => unsafe { (table.complete)(task, bytes.as_ptr().cast(), bytes.len()) },
            // SAFETY: `message` ends in a NUL.
            Self::Failure(code, message) => unsafe { (table.fail)(task, code, message.as_ptr()) },
            Self::Stopped => (table.stop)(task),
        };
    }
}

fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: OnceCell<Runtime> = OnceCell::new();
    RUNTIME.get_or_try_init(|| {
        stay_loaded();
        // tokio panics if the system refuses its threads, which in a native method would abort the JVM.
        panic::catch_unwind(|| Builder::new_multi_thread().thread_name("ironscope-tokio").enable_all().build())
            .unwrap_or_else(|_| Err(io::Error::other("tokio could not start its threads")))
    })
}

unsafe extern "C" fn on_cancel(user_data: *mut c_void, cause: *const c_char) {
    // SAFETY: the table keeps `user_data` unreleased, and `cause` valid, until this returns.
    let (cell, cause) = unsafe { (&*user_data.cast::<SetOnce<Cancelled>>(), CStr::from_ptr(cause)) };
    // It is called at most once.
    let _ = cell.set(Cancelled(cause.to_string_lossy().into()));
}

unsafe extern "C" fn on_release(user_data: *mut c_void) {
    // SAFETY: this is the reference that `spawn_cooperative` gave away, and it is released once.
    drop(unsafe { Arc::from_raw(user_data.cast::<SetOnce<Cancelled>>()) });
}
