use super::Change::*;
use super::{Applicant, Change, NodeId, Refusal, State, Tree};
use crate::engine::clock::Nanos;

type Named = Tree<&'static str, &'static str>;

fn scope(tree: &mut Named, parent: Option<NodeId>, name: &'static str) -> NodeId {
    tree.add_scope(parent, name, false, u32::MAX).unwrap()
}

/// Acts on every notice at once, as a host with no work of its own would.
fn run(tree: &mut Named) -> Vec<(&'static str, Change)> {
    let mut seen = Vec::new();
    loop {
        let notices: Vec<_> = tree.notices().collect();
        if notices.is_empty() {
            return seen;
        }
        for notice in notices {
            seen.push((notice.payload, notice.change));
            if !matches!(notice.change, Settled | Gone) {
                tree.release(notice.node);
            }
        }
    }
}

#[test]
fn the_first_cause_wins_and_cancelling_does_not_close() {
    let mut tree = Named::default();
    let app = scope(&mut tree, None, "app");
    let early = scope(&mut tree, Some(app), "early");
    let late = scope(&mut tree, Some(app), "late");
    tree.cancel(early, "first");
    tree.cancel(app, "second");
    tree.cancel(app, "third");
    assert_eq!(run(&mut tree), [("early", Cancel), ("app", Cancel), ("late", Cancel)]);
    assert_eq!([early, app, late].map(|id| *tree.cause(id).unwrap()), ["first", "second", "second"]);
    assert_eq!(tree.state(early), State::Cancelled);
    let born = scope(&mut tree, Some(app), "born");
    assert_eq!((tree.state(born), tree.cause(born)), (State::Cancelled, Some(&"second")));
}

#[test]
fn a_pool_ends_after_its_scopes_work_and_children() {
    let mut tree = Named::default();
    let app = tree.add_scope(None, "app", true, u32::MAX).unwrap();
    let child = scope(&mut tree, Some(app), "child");
    let task = tree.add_task(child, "task", Applicant::New).unwrap();
    tree.close(app, "closed");
    assert_eq!(run(&mut tree), [("app", CancelAndClose), ("child", CancelAndClose), ("task", Cancel)]);
    tree.release(task);
    assert_eq!(run(&mut tree), [("task", Gone), ("child", Gone), ("app", EndPool), ("app", Gone)]);
    assert_eq!(tree.live_nodes(), 0);
}

#[test]
fn a_shielded_task_is_awaited_and_only_cancelled_by_name() {
    let mut tree = Named::default();
    let app = scope(&mut tree, None, "app");
    tree.add_task(app, "older", Applicant::New).unwrap();
    let shield = tree.add_shielded_task(app, "shield").unwrap();
    let inner = tree.add_task(shield, "inner", Applicant::New).unwrap();
    tree.close(app, "closed");
    assert_eq!(run(&mut tree), [("app", CancelAndClose), ("older", Cancel)]);
    let late = tree.add_shielded_task(app, "late").unwrap();
    assert_eq!([shield, inner, late].map(|id| tree.state(id)), [State::Open; 3]);
    assert_eq!(tree.path(inner).collect::<Vec<_>>(), [inner, shield, app]);
    tree.cancel(shield, "by name");
    assert_eq!(run(&mut tree), [("shield", Cancel), ("inner", Cancel)]);
}

#[test]
fn a_stale_id_matches_nothing_and_its_children_start_closed() {
    let mut tree = Named::default();
    let old = scope(&mut tree, None, "old");
    tree.close(old, "");
    run(&mut tree);
    let new = scope(&mut tree, None, "new");
    tree.close(old, "");
    assert_eq!((tree.state(old), tree.state(new)), (State::Gone, State::Open));
    let orphan = scope(&mut tree, Some(old), "orphan");
    assert_eq!(tree.state(orphan), State::Closed);
}

#[test]
fn own_work_drains_first_then_children_from_the_newest() {
    let mut tree = Named::default();
    let app = scope(&mut tree, None, "app");
    let db = scope(&mut tree, Some(app), "db");
    let web = scope(&mut tree, Some(app), "web");
    tree.begin_call(app, Applicant::New).unwrap();
    tree.begin_call(web, Applicant::New).unwrap();
    tree.shutdown(app, 100);
    assert_eq!(run(&mut tree), [("app", Drain)]);
    assert_eq!(tree.begin_call(app, Applicant::New), Err(Refusal::ShuttingDown));
    tree.begin_call(app, Applicant::Accepted).unwrap();
    tree.end_call(app);
    assert_eq!(run(&mut tree), []);
    tree.end_call(app);
    assert_eq!(run(&mut tree), [("web", Drain)]);
    assert_eq!(tree.state(db), State::Open);
    tree.end_call(web);
    let ends = |name| [(name, CancelAndClose), (name, Gone)];
    assert_eq!(run(&mut tree), [&ends("web")[..], &[("db", Drain)], &ends("db"), &ends("app")].concat());
}

#[test]
fn the_earliest_deadline_closes_the_whole_tree_and_not_before() {
    let mut tree = Named::default();
    let app = scope(&mut tree, None, "app");
    let db = scope(&mut tree, Some(app), "db");
    tree.hold(app);
    tree.shutdown(app, 100);
    tree.shutdown(app, 500);
    run(&mut tree);
    tree.expire(app, 99, "late");
    assert_eq!(tree.state(app), State::Draining);
    tree.expire(app, 100, "late");
    assert_eq!((tree.state(db), tree.cause(db)), (State::Closed, Some(&"late")));
}

#[test]
fn an_excused_caller_settles_its_scopes_but_keeps_them() {
    let mut tree = Named::default();
    let app = tree.add_scope(None, "app", true, u32::MAX).unwrap();
    let admin = scope(&mut tree, Some(app), "admin");
    tree.hold(admin);
    tree.excuse(admin);
    tree.shutdown(app, Nanos::MAX);
    assert_eq!(run(&mut tree).last(), Some(&("app", Settled)));
    tree.release_excused(admin);
    assert_eq!(run(&mut tree), [("admin", Gone), ("app", EndPool), ("app", Gone)]);
}

#[test]
fn the_call_limit_spares_calls_that_already_run() {
    let mut tree = Named::default();
    let db = tree.add_scope(None, "db", false, 1).unwrap();
    tree.begin_call(db, Applicant::New).unwrap();
    assert_eq!(tree.begin_call(db, Applicant::Accepted), Err(Refusal::QueueFull));
    tree.begin_call(db, Applicant::Running).unwrap();
    tree.end_call(db);
    tree.end_call(db);
    assert_eq!(tree.begin_call(db, Applicant::New), Ok(()));
}

#[test]
fn a_deep_chain_closes_drains_and_is_abandoned_without_recursion() {
    let ends: [fn(&mut Named, NodeId); 3] =
        [|tree, root| tree.close(root, ""), |tree, root| tree.shutdown(root, 0), Tree::abandon];
    for end in ends {
        let mut tree = Named::default();
        let root = scope(&mut tree, None, "");
        (0..100_000).fold(root, |parent, _| scope(&mut tree, Some(parent), ""));
        end(&mut tree, root);
        run(&mut tree);
        assert_eq!(tree.live_nodes(), 0);
    }
}
