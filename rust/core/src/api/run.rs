//! Runs a future as the body of a node.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::error::{BoxError, Error};
use super::node::Node;
use super::retiring::Urgency;

pin_project_lite::pin_project! {
    /// Polls the body until it ends or is cancelled, and then waits for the node's children.
    pub(super) struct Run<F, T> {
        #[pin]
        body: Option<F>,
        value: Option<T>,
        node: Arc<Node>,
        finished: bool,
    }

    impl<F, T> PinnedDrop for Run<F, T> {
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            if *this.finished {
                return;
            }
            let node = &*this.node;
            if !node.gate.is_cancelled() {
                let lexical = node.role.is_lexical();
                node.cancel(&Error::cancelled(if lexical { "its future was dropped" } else { "the runtime has shut down" }));
            }
            if let Some(current) = Node::current().filter(|_| node.role.is_lexical()) {
                current.unwind_after(node);
            }
            if this.body.is_some() {
                end_body(node, this.body);
            }
        }
    }
}

impl<F, T> Run<F, T> {
    /// Takes over the hold that `node` has for its body.
    pub(super) fn new(node: Arc<Node>, body: F) -> Self {
        Self { body: Some(body), value: None, node, finished: false }
    }
}

impl<F: Future<Output = Result<T, BoxError>>, T> Future for Run<F, T> {
    type Output = Option<T>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let mut this = self.project();
        let node = &*this.node;
        if let Some(body) = this.body.as_mut().as_pin_mut() {
            if node.gate.begin_poll() {
                let polled = node.attempt(|| Ok(body.poll(cx)?));
                match polled {
                    Some(Poll::Ready(value)) => *this.value = Some(value),
                    // The waker is in place before the gate is read, so no cancellation is missed.
                    Some(Poll::Pending) if node.poll_gone(cx).is_pending() && !node.gate.must_stop() => {
                        return Poll::Pending;
                    }
                    _ => {}
                }
            }
            *this.finished = end_body(node, this.body);
        }
        *this.finished = *this.finished || node.poll_gone(cx).is_ready();
        if *this.finished { Poll::Ready(this.value.take()) } else { Poll::Pending }
    }
}

/// The body's destructors run as part of the node, so their cleanups and panics are the node's own.
/// Returns true if the node is known to have ended.
fn end_body<F>(node: &Arc<Node>, mut body: Pin<&mut Option<F>>) -> bool {
    node.attempt(|| {
        body.set(None);
        Ok(())
    });
    if let Some(retiring) = node.retiring.as_ref().filter(|_| node.role.is_task()) {
        return retiring.finish(node);
    }
    node.change(|tree| {
        node.sweep(tree, Urgency::AtTheLast);
        tree.release(node.id());
    });
    false
}

/// The right to a node's outcome. A failure that is not taken is passed on when this is dropped.
pub(super) struct Claim(pub Arc<Node>);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.disown();
    }
}
