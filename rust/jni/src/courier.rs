//! The thread that tells Kotlin when a native task has ended.
//!
//! The thread that ends a task only queues its handle here, and never enters the JVM. So it cannot be held up by a
//! garbage collection or by a JVM that is exiting, its stack may be small, and the JVM never learns of it.
//!
//! The courier is attached, as a daemon, only while handles keep coming: an exiting JVM waits 300 ms for an attached
//! thread that idles in native code. It refers to our class weakly, and retires when there have been no tasks for a
//! while. It starts before a task does, so that a refused thread is an error and not a lost result.

use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

use ironscope_ffi::Handle;
use jni_sys::{JNI_OK, JNI_VERSION_1_8, JNIEnv, JavaVM, JavaVMAttachArgs, jmethodID, jvalue, jweak};

/// How long it stays attached for the next handle, and waits after the JVM has failed it.
const LINGER: Duration = Duration::from_millis(5);

/// A static method `(J)V` to call with each handle. It must be safe to call again if it has thrown.
pub(crate) struct Address {
    pub vm: *mut JavaVM,
    pub class: jweak,
    pub method: jmethodID,
    pub keep_alive: Duration,
}

// SAFETY: JNI lets any thread use these three, and none is ever freed.
unsafe impl Send for Address {}
// SAFETY: as above.
unsafe impl Sync for Address {}

struct Mail {
    ended: VecDeque<Handle>,
    /// The tasks that may yet need the courier.
    tasks: usize,
    running: bool,
    /// It sleeps with no time limit, so the last task must wake it.
    dormant: bool,
}

static MAIL: Mutex<Mail> = Mutex::new(Mail { ended: VecDeque::new(), tasks: 0, running: false, dormant: false });
static BELL: Condvar = Condvar::new();

fn mail() -> MutexGuard<'static, Mail> {
    MAIL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps the courier running until [`dismiss`].
pub(crate) fn engage(address: &'static Address) -> io::Result<()> {
    let mut mail = mail();
    if !mail.running {
        thread::Builder::new().name("ironscope-courier".into()).spawn(|| run(address))?;
        mail.running = true;
    }
    mail.tasks += 1;
    Ok(())
}

pub(crate) fn dismiss() {
    let mut mail = mail();
    mail.tasks = mail.tasks.saturating_sub(1);
    if mail.tasks == 0 && mail.dormant {
        BELL.notify_one();
    }
}

pub(crate) fn post(task: Handle) {
    mail().ended.push_back(task);
    BELL.notify_one();
}

fn run(address: &Address) {
    while await_mail(address.keep_alive) {
        // SAFETY: the address is of the JVM that loaded us, and this thread is ours.
        if !unsafe { visit(address) } {
            // The heap is full, or the JVM is exiting.
            thread::sleep(LINGER);
        }
    }
}

fn wait(mail: MutexGuard<'static, Mail>, limit: Duration) -> MutexGuard<'static, Mail> {
    BELL.wait_timeout_while(mail, limit, |mail| mail.ended.is_empty()).unwrap_or_else(PoisonError::into_inner).0
}

/// Returns false to retire.
fn await_mail(keep_alive: Duration) -> bool {
    let mut mail = wait(mail(), keep_alive);
    if mail.ended.is_empty() {
        mail.ended.shrink_to_fit();
    }
    mail.dormant = true;
    mail =
        BELL.wait_while(mail, |mail| mail.ended.is_empty() && mail.tasks > 0).unwrap_or_else(PoisonError::into_inner);
    mail.dormant = false;
    mail.running = !mail.ended.is_empty();
    mail.running
}

/// Delivers handles until none comes. Returns false if one is left to try again.
///
/// # Safety
///
/// `address` must be valid, and this thread not attached.
unsafe fn visit(address: &Address) -> bool {
    let name = c"ironscope-courier".as_ptr().cast_mut();
    let mut arguments = JavaVMAttachArgs { version: JNI_VERSION_1_8, name, group: null_mut() };
    let mut env: *mut JNIEnv = null_mut();
    // SAFETY: a `JavaVM` and its functions outlive even the JVM's exit, after which they fail or block.
    unsafe {
        let vm = &(**address.vm).v1_4;
        if (vm.AttachCurrentThreadAsDaemon)(address.vm, (&raw mut env).cast(), (&raw mut arguments).cast()) != JNI_OK {
            return false;
        }
        let done = loop {
            let Some(task) = wait(mail(), LINGER).ended.pop_front() else { break true };
            if !deliver(env, address, task) {
                mail().ended.push_back(task);
                break false;
            }
        };
        (vm.DetachCurrentThread)(address.vm);
        done
    }
}

/// # Safety
///
/// `env` must be this thread's, and `address` valid.
unsafe fn deliver(env: *mut JNIEnv, address: &Address, task: Handle) -> bool {
    // SAFETY: the local reference keeps the class loaded, and so its method valid, during the call.
    unsafe {
        let jni = &(**env).v1_2;
        let class = (jni.NewLocalRef)(env, address.class);
        if class.is_null() {
            // The class loader has gone, and the task's caller with it.
            ironscope_ffi::host::take(task);
            dismiss();
            return true;
        }
        (jni.CallStaticVoidMethodA)(env, class, address.method, &jvalue { j: task.0 as i64 });
        let threw = (jni.ExceptionCheck)(env);
        (jni.ExceptionClear)(env);
        (jni.DeleteLocalRef)(env, class);
        !threw
    }
}
