//! The process's scope tree. Its ids are checked, so a stale one is harmless.
//!
//! A call that changes the tree returns its scopes' notices for the calling thread to act on: zero for none,
//! one as `change << 56 | node`, or more as the complement of a number to pass to `takeNotices`.

use std::sync::{Arc, LazyLock};

use ironscope::engine::clock;
use ironscope::engine::sync::{Mutex, MutexGuard};
use ironscope::engine::tree::{Change, MAX_NODES, NodeId, Notice, Refusal, State, Tree};
use ironscope_ffi::{Handle, host};
use jni::EnvUnowned;
use jni::objects::{JLongArray, JString};
use slab::Slab;

use crate::boundary::{Fault, Result, long_array, with_env};
use crate::stack;

/// A cause's message. The exception itself stays on the JVM's heap. `None` is a plain close.
type Cause = Option<Arc<str>>;

/// What a node stands for, and so who acts on its notices.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Kotlin does.
    Scope,
    /// A native task, which is cancelled from here.
    Task(Handle),
    /// A native task that the scope's own job awaits. It is cancelled through that job, or is part of its cleanup.
    TaskOfOwnJob,
}

static TREE: LazyLock<Mutex<Tree<Role, Cause>>> = LazyLock::new(Mutex::default);
static BATCHES: LazyLock<Mutex<Slab<Vec<i64>>>> = LazyLock::new(Mutex::default);

fn id(node: i64) -> NodeId {
    NodeId::from_bits(node as u64)
}

fn tagged(node: NodeId, tag: i64) -> i64 {
    tag << NodeId::BITS | node.to_bits() as i64
}

fn encode(notice: Notice<Role>) -> i64 {
    let change = match notice.change {
        Change::Cancel => 1,
        Change::Close => 2,
        Change::CancelAndClose => 3,
        Change::Drain => 4,
        Change::EndPool => 5,
        Change::Settled => 6,
        Change::Gone => 7,
    };
    tagged(notice.node, change)
}

fn change(apply: impl FnOnce(&mut Tree<Role, Cause>)) -> Result<i64> {
    let mut tree = TREE.lock();
    apply(&mut tree);
    let mut tasks = Vec::new();
    let packed = pack(tree.notices().filter_map(|notice| {
        if notice.payload == Role::Scope {
            return Some(encode(notice));
        }
        if notice.change == Change::Cancel {
            tasks.push(notice);
        }
        None
    }));
    if !tasks.is_empty() {
        cancel_tasks(tree, tasks);
    }
    Ok(packed)
}

fn pack(mut notices: impl Iterator<Item = i64>) -> i64 {
    let Some(first) = notices.next() else { return 0 };
    let Some(second) = notices.next() else { return first };
    !(BATCHES.lock().insert([first, second].into_iter().chain(notices).collect()) as i64)
}

#[cold]
fn cancel_tasks(mut tree: MutexGuard<Tree<Role, Cause>>, notices: Vec<Notice<Role>>) {
    let mut causes = Vec::new();
    for Notice { node, payload, .. } in notices {
        if let Role::Task(task) = payload {
            causes.push((task, tree.cause(node).cloned().flatten()));
        }
        // The task still has the hold for its body, so this leads to no further notice.
        tree.release(node);
    }
    drop(tree);
    for (task, cause) in causes {
        host::cancel(task, cause.as_deref().unwrap_or("The scope was closed"));
    }
}

/// `accepted` says whether the caller is a job of the scope or of one below it.
pub(crate) fn add_task(scope: i64, task: Handle, accepted: bool) -> std::result::Result<NodeId, Refusal> {
    let mut tree = TREE.lock();
    let applicant = tree.applicant(id(scope), accepted);
    tree.add_task(id(scope), if accepted { Role::TaskOfOwnJob } else { Role::Task(task) }, applicant)
}

pub(crate) fn full() -> Fault {
    Fault::Limit(format!("Ironscope holds at most {MAX_NODES} scopes and tasks"))
}

fn cause(env: &mut EnvUnowned, message: &JString) -> Result<Cause> {
    if message.is_null() {
        return Ok(None);
    }
    with_env(env, |env| Ok(Some(message.try_to_string(env)?.into())))
}

natives! {
    /// `parent` is zero for none. Returns the node, tagged with its notice if it starts cancelled.
    fn addScope(env, parent: i64, owns_pool: bool, max_calls: i32) -> i64 {
        stack::reserve(env, stack::FOR_A_SIGNAL)?;
        let mut tree = TREE.lock();
        let node = tree.add_scope((parent != 0).then(|| id(parent)), Role::Scope, owns_pool, max_calls as u32);
        let node = node.map_err(|_| full())?;
        Ok(tree.notices().next().map_or(tagged(node, 0), encode))
    }

    /// Returns zero if the call is admitted, or else one more than the reason's ordinal.
    fn beginCall(_, node: i64, accepted: bool) -> i32 {
        let mut tree = TREE.lock();
        let applicant = tree.applicant(id(node), accepted);
        Ok(match tree.begin_call(id(node), applicant) {
            Ok(()) => 0,
            Err(Refusal::Closed) => 1,
            Err(Refusal::ShuttingDown) => 2,
            Err(Refusal::QueueFull | Refusal::TreeFull) => 3,
        })
    }

    fn endCall(_, node: i64) -> i64 {
        change(|tree| tree.end_call(id(node)))
    }

    fn hold(_, node: i64) -> bool {
        Ok(TREE.lock().hold(id(node)))
    }

    fn excuse(_, node: i64) -> i64 {
        change(|tree| tree.excuse(id(node)))
    }

    fn release(_, node: i64, excused: bool) -> i64 {
        change(|tree| if excused { tree.release_excused(id(node)) } else { tree.release(id(node)) })
    }

    fn cancel(env, node: i64, message: JString<'_>) -> i64 {
        stack::reserve(env, stack::FOR_NOTICES)?;
        let cause = cause(env, &message)?;
        change(|tree| tree.cancel(id(node), cause))
    }

    fn close(env, node: i64) -> i64 {
        // A notice closes each scope again through its own `close()`, within the room that the first call reserved.
        if !stack::is_proven(stack::FOR_NOTICES) && !matches!(TREE.lock().state(id(node)), State::Closed | State::Gone) {
            stack::reserve(env, stack::FOR_NOTICES)?;
        }
        change(|tree| tree.close(id(node), None))
    }

    fn shutdown(env, node: i64, grace: i64) -> i64 {
        stack::reserve(env, stack::FOR_NOTICES)?;
        change(|tree| tree.shutdown(id(node), clock::now().saturating_add(grace as u64)))
    }

    fn expire(env, node: i64, message: JString<'_>) -> i64 {
        let cause = cause(env, &message)?;
        change(|tree| tree.expire(id(node), clock::now(), cause))
    }

    fn abandon(_, root: i64) -> () {
        TREE.lock().abandon(id(root));
        Ok(())
    }

    fn takeNotices(env, batch: i64) -> JLongArray<'_> {
        let mut notices = BATCHES.lock().try_remove(!batch as usize).unwrap_or_default();
        let array = long_array(env, &notices);
        // Freeing a block of megabytes whole makes glibc keep twice as much free memory from then on.
        notices.clear();
        notices.shrink_to(1);
        array
    }

    /// Returns the ordinal of a `ScopeSnapshot.State`.
    fn state(_, node: i64) -> i32 {
        Ok(TREE.lock().state(id(node)) as i32)
    }

    /// Returns each node followed by its depth, parents first.
    fn subtree(env, root: i64) -> JLongArray<'_> {
        let nodes = TREE.lock().subtree(id(root));
        long_array(env, &nodes.into_iter().flat_map(|(node, depth)| [tagged(node, 0), depth.into()]).collect::<Vec<_>>())
    }

    fn liveNodes(_) -> i64 {
        Ok(TREE.lock().live_nodes() as i64)
    }
}
