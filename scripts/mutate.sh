#!/usr/bin/env bash
# Removes one fence or check at a time from a copy of the engine, and requires the loom models that guard it to fail.
set -euo pipefail
cd "$(dirname "$0")/.."

copy=target/mutants/source
rm -rf "$copy"
mkdir -p "$copy"
tar -c --exclude=target --exclude=build --exclude=.git --exclude=.gradle . | tar -xm -C "$copy"
cd "$copy"
failures=0
guarded=()

models() {
    RUSTFLAGS="--cfg loom" cargo test --quiet --package ironscope --test loom --target-dir .. "$@"
}

# without <what> <file> <sed script> <model>...
without() {
    local what=$1 file=rust/core/src/engine/$2 original model
    original=$(<"$file")
    sed -e "$3" <<<"$original" >"$file"
    shift 3
    if [[ $(<"$file") == "$original" ]] || ! models --no-run 2>../build.log; then
        echo "STALE    $what: the edit changes nothing, or does not compile"
        failures=$((failures + 1))
    else
        for model; do
            if models -- --exact "$model" >../model.log 2>&1; then
                echo "MISSED   $what: $model"
                failures=$((failures + 1))
            else
                echo "caught   $what: $model"
            fi
        done
    fi
    guarded+=("$@")
    echo "$original" >"$file"
}

models

without "the submitter's fence" pool/mod.rs '/fn announce/,/^    }/{/fence(/d;}' \
    pool::submit_against_park pool::submit_against_retirement pool::submit_against_close \
    pool::submit_against_a_lone_lookout_that_takes_a_task_and_blocks pool::a_brisk_worker_hands_off_and_blocks
without "the fence after uncovering" pool/mod.rs '/fn publish/,/^    }/{/fence(/d;}' \
    pool::submit_against_park pool::submit_against_retirement \
    pool::submit_against_a_lone_lookout_that_takes_a_task_and_blocks \
    pool::submit_against_a_brisk_worker_that_stops_while_the_lookout_naps
without "the look at the queues after uncovering" pool/mod.rs 's/if self.has_tasks() {/if false {/' \
    pool::two_submitters_start_a_thread_for_each_blocking_task
without "the look at the lanes after uncovering" pool/mod.rs '/fn has_tasks/,/^    }/s/ || .*//' \
    pool::a_brisk_worker_hands_off_and_blocks
without "the announcement of a batch" pool/worker.rs 's/else { self.pool.announce() }/else { None }/' \
    pool::a_batch_on_its_way_to_a_lane_against_the_lookout_leaving
without "the nap's timeout" pool/worker/resting.rs 's/Step::Sleep(Some(NAP))/Step::Sleep(None)/' \
    pool::a_brisk_worker_hands_off_and_blocks
without "the refusal after the end" pool/mod.rs '/fn submit/,/^    }/s/self.is_ending()/false/' \
    pool::submit_against_close
without "the check for the end before parking" pool/worker/resting.rs \
    '/fn sleep_or_retire/,/^    }/s/ && !pool.is_ending()//' \
    pool::close_against_park

without "the check for a timer that has fired" arena.rs 's/page.try_remove(\(.*\))?;/page.remove(\1);/' \
    timers::fire_against_cancel
without "the reset of the keeper's plan" timers/mod.rs '/self.planned.store(NEVER/d' \
    timers::add_against_the_keeper_going_to_sleep timers::add_against_the_keeper_retiring
without "the note that the keeper has retired" timers/mod.rs '/keeper.running = false/d' \
    timers::add_against_the_keeper_retiring
without "the wait for the keeper's first plan" timers/mod.rs \
    's/if !keeper.running {/if !std::mem::replace(\&mut keeper.running, true) {/' \
    timers::nobody_relies_on_a_keeper_whose_thread_may_be_refused

without "the check for a cancelled parent" tree/mod.rs '/Some(Node { cause: Some(cause)/d' \
    tree::add_child_against_cancel
without "the check for a closed parent" tree/mod.rs 's/if above.closed || /if /' \
    tree::add_child_against_close
without "the refusal while draining" tree/mod.rs 's/=> Err(Refusal::ShuttingDown)/=> Ok(index)/' \
    tree::drain_against_admission
without "a call's hold" tree/mod.rs '/fn begin_call/,/^    }/{/holds += 1/d;}' \
    tree::drain_against_admission

for model in $(models -- --list --format terse | sed -n 's/: test$//p'); do
    if [[ " ${guarded[*]} " != *" $model "* ]]; then
        echo "UNPROVEN $model: no removal makes it fail"
        failures=$((failures + 1))
    fi
done
exit $((failures > 0))
