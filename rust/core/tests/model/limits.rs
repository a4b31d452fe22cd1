//! The engine's own limits, which a JVM reaches only with a heap of several gigabytes.

use ironscope::engine::timers::{MAX_TIMERS_PER_SHARD, Timers};
use ironscope::engine::tree::{Applicant, MAX_NODES, Refusal, State, Tree};

#[test]
#[ignore = "takes 2 GB"]
fn a_full_tree_refuses_nodes_until_one_leaves() {
    let mut tree = Tree::<(), ()>::default();
    let last = (0..MAX_NODES).map(|_| tree.add_scope(None, (), false, 0).unwrap()).last().unwrap();
    assert_eq!(tree.add_scope(None, (), false, 0), Err(Refusal::TreeFull));
    assert_eq!(tree.add_task(last, (), Applicant::New), Err(Refusal::TreeFull));
    tree.abandon(last);
    let successor = tree.add_scope(None, (), false, 0).unwrap();
    assert_eq!((tree.state(last), tree.state(successor)), (State::Gone, State::Open));
}

#[test]
#[ignore = "takes 600 MB"]
fn a_full_shard_refuses_timers_until_one_is_cancelled() {
    let timers = Timers::new(1, 0);
    let last = (0..MAX_TIMERS_PER_SHARD).map(|_| timers.add(0, 0, 1).unwrap().0).max().unwrap();
    assert_eq!(last as usize, MAX_TIMERS_PER_SHARD - 1, "the JVM side packs keys into 25 bits");
    assert!(timers.add(0, 0, 1).is_err());
    timers.cancel(0, last);
    assert_eq!(timers.add(0, 0, 1).unwrap().0, last);
}
