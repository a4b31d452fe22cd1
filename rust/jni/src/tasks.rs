//! Native tasks, as methods of `NativeTasks.kt`. They are bound on first use, so start-up does not pay for them.
//!
//! A task has a handle, which `ironscope_ffi::host` checks, and a node in the tree, which holds its scope.

use std::time::Duration;

use ironscope::engine::tree::Refusal;
use ironscope_ffi::Handle;
use ironscope_ffi::host::{self, Outcome};
use jni::objects::{JByteArray, JClass, JString};
use jni::{jni_sig, jni_str};
use once_cell::sync::OnceCell;

use crate::boundary::{Fault, with_env};
use crate::courier::{self, Address};
use crate::tree;

static COURIER: OnceCell<Address> = OnceCell::new();

natives! {
    /// Binds the methods below to `class`, and returns the address of the function table.
    fn bindTasks(env, class: JClass<'_>, keep_alive: i64) -> i64 {
        COURIER.get_or_try_init(|| with_env(env, |env| {
            // SAFETY: each entry of `methods` pairs a static method's signature with a function of that signature.
            unsafe { env.register_native_methods(&class, &bound::methods()) }?;
            Ok(Address {
                vm: env.get_java_vm()?.get_raw(),
                method: env.get_static_method_id(&class, jni_str!("ended"), jni_sig!("(J)V"))?.into_raw(),
                class: std::mem::ManuallyDrop::new(env.new_weak_ref(&class)?).as_raw(),
                keep_alive: Duration::from_nanos(keep_alive as u64),
            })
        }))?;
        Ok(&raw const host::TABLE as i64)
    }
}

mod bound {
    use super::*;

    natives! {
        /// Returns a handle, which `take` must follow.
        fn open(_) -> i64 {
            let address = COURIER.get().ok_or_else(|| Fault::Internal("native tasks are not bound".into()))?;
            let refused = |error| Fault::Limit(format!("The system refused Ironscope's thread for native tasks: {error}"));
            courier::engage(address).map_err(refused)?;
            Ok(host::open().0 as i64)
        }

        /// Returns the task's node, which Kotlin releases at its end, or the complement of a reason's ordinal.
        fn admit(_, task: i64, scope: i64, accepted: bool) -> i64 {
            match tree::add_task(scope, Handle(task as u64), accepted) {
                Ok(node) => Ok(node.to_bits() as i64),
                Err(Refusal::Closed) => Ok(!0),
                Err(Refusal::ShuttingDown) => Ok(!1),
                Err(Refusal::QueueFull | Refusal::TreeFull) => Err(tree::full()),
            }
        }

        fn cancel(env, task: i64, message: JString<'_>) -> () {
            host::cancel(Handle(task as u64), &with_env(env, |env| message.try_to_string(env))?);
            Ok(())
        }

        /// Returns true if the task has ended. Otherwise the courier calls `ended` when it has.
        fn watch(_, task: i64) -> bool {
            Ok(host::watch(Handle(task as u64), courier::post))
        }

        /// Returns `code << 32 | kind` for a task that has ended.
        fn ending(_, task: i64) -> i64 {
            Ok(host::peek(Handle(task as u64), |outcome| match outcome {
                Some(Outcome::Value(_)) => 0,
                Some(&Outcome::Failure(code, _)) => i64::from(code) << 32 | 1,
                Some(Outcome::Stopped) => 2,
                Some(Outcome::Unregistered(_)) | None => 3,
            }))
        }

        /// Frees the handle, and returns the task's result or a message.
        fn take(env, task: i64) -> JByteArray<'_> {
            let outcome = host::take(Handle(task as u64));
            courier::dismiss();
            let bytes = match outcome {
                Some(Outcome::Value(bytes)) => bytes,
                Some(Outcome::Failure(_, message)) => message.into(),
                Some(Outcome::Unregistered(version)) => unregistered(version).into(),
                Some(Outcome::Stopped) | None => Vec::new(),
            };
            with_env(env, |env| env.byte_array_from_slice(&bytes))
        }
    }

    fn unregistered(version: Option<u32>) -> String {
        let newest = ironscope_ffi::VERSION;
        version.map_or("its block returned before the library had registered it".into(), |version| {
            format!("its library asks for version {version} of the C interface, and the newest here is {newest}")
        })
    }
}
