//! A picture of a scope's tree.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::node::{Node, Role, Site};
use crate::engine::tree::State;

/// Deeper lines are indented no further, so that the text grows only as fast as the tree.
const MAX_INDENT: usize = 32;

/// What was in and below a scope at one moment. `Display` draws it.
///
/// Work is known by the place in the source that started it. Alike work shares a line:
///
/// ```text
/// scope "app"
///   10000 x task at src/server.rs:40:15
///     212 x timeout at src/server.rs:71:9
///   scope "db" (2 threads)
///     2 x running call at src/store.rs:18:12
///     31 x queued call at src/store.rs:18:12
/// ```
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let app = ironscope::CloseableScope::new("app");
/// for _ in 0..1000 {
///     app.launch(std::future::pending());
/// }
/// let snapshot = app.dump();
/// assert_eq!((snapshot.tasks(), snapshot.to_string().lines().count()), (1000, 2));
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// Parents come before their children.
    groups: Vec<Group>,
}

#[derive(Clone, Debug)]
struct Group {
    label: Label,
    count: usize,
    children: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Label {
    what: What,
    state: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum What {
    Closeable { name: String, threads: Option<u32> },
    Task(&'static str, Site),
    Call(&'static str, Site),
    Lexical(&'static str, Site),
}

impl Snapshot {
    /// How many tasks and cleanups had not ended.
    pub fn tasks(&self) -> usize {
        self.count(|what| matches!(what, What::Task(..)))
    }

    /// How many offloaded calls were queued or running.
    pub fn calls(&self) -> usize {
        self.count(|what| matches!(what, What::Call(..)))
    }

    pub(super) fn has_work(&self) -> bool {
        self.tasks() + self.calls() > 0
    }

    pub(super) fn of(root: &Node) -> Self {
        let tree = root.family.tree.lock();
        let nodes = tree.subtree(root.id()).into_iter();
        let nodes: Vec<_> =
            nodes.filter_map(|(id, depth)| Some((Arc::clone(tree.payload(id)?), tree.state(id), depth))).collect();
        drop(tree);

        let (mut groups, mut known, mut path) = (Vec::<Group>::new(), HashMap::new(), Vec::<usize>::new());
        // A finished task may wait a while to leave the tree.
        let retired = |node: &Node| node.role.is_task() && node.state.lock().gone && !node.has_children.load(Relaxed);
        for (node, state, depth) in nodes.into_iter().filter(|(node, ..)| !retired(node)) {
            path.truncate(depth as usize);
            let parent = path.last().copied();
            let group = *known.entry((parent, Label::of(&node, state))).or_insert_with_key(|(_, label)| {
                let group = groups.len();
                groups.push(Group { label: label.clone(), count: 0, children: Vec::new() });
                parent.into_iter().for_each(|parent| groups[parent].children.push(group));
                group
            });
            groups[group].count += 1;
            path.push(group);
        }
        if groups.is_empty() {
            groups.push(Group { label: Label::of(root, State::Gone), count: 1, children: Vec::new() });
        }
        Self { groups }
    }

    fn count(&self, counts: impl Fn(&What) -> bool) -> usize {
        self.groups.iter().filter(|group| counts(&group.label.what)).map(|group| group.count).sum()
    }
}

impl Label {
    fn of(node: &Node, state: State) -> Self {
        let site = node.site;
        let what = match &node.role {
            Role::Launched | Role::Spawned => What::Task("task", site),
            Role::Cleanup => What::Task("cleanup", site),
            Role::Call if node.shielding.load(Relaxed) => What::Call("running call", site),
            Role::Call if node.state.lock().disowned => What::Call("left-behind call", site),
            Role::Call => What::Call("queued call", site),
            Role::Scope => What::Lexical("scope", site),
            Role::Supervisor => What::Lexical("supervisor scope", site),
            Role::NonCancellable => What::Lexical("non-cancellable block", site),
            Role::Timeout(_) => What::Lexical("timeout", site),
            Role::Closeable(owner) => {
                let threads = owner.threads.as_ref().map(|threads| threads.pool.stats(0).threads);
                What::Closeable { name: owner.name.clone(), threads }
            }
        };
        let state = match state {
            State::Open => "",
            State::Draining => " [shutting down]",
            State::Closed if matches!(what, What::Closeable { .. }) => " [closed]",
            State::Cancelled | State::Closed => " [cancelled]",
            State::Gone => " [ended]",
        };
        Self { what, state }
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pending = vec![(0, 0)];
        while let Some((group, depth)) = pending.pop() {
            let Group { label, count, children } = &self.groups[group];
            if depth > 0 {
                write!(f, "\n{:1$}", "", 2 * MAX_INDENT.min(depth))?;
            }
            if *count > 1 {
                write!(f, "{count} x ")?;
            }
            match &label.what {
                What::Closeable { name, threads: None } => write!(f, "scope {name:?}"),
                What::Closeable { name, threads: Some(1) } => write!(f, "scope {name:?} (1 thread)"),
                What::Closeable { name, threads: Some(threads) } => write!(f, "scope {name:?} ({threads} threads)"),
                What::Task(noun, site) | What::Call(noun, site) | What::Lexical(noun, site) => {
                    write!(f, "{noun} at {site}")
                }
            }?;
            f.write_str(label.state)?;
            pending.extend(children.iter().rev().map(|&child| (child, depth + 1)));
        }
        Ok(())
    }
}
