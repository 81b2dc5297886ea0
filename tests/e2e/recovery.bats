#!/usr/bin/env bats
# The agent or the keeper dies.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "killing the agent with running, frozen and queued jobs loses none and runs none twice" {
    start_agent --slots 1
    context alice in
    submit_held --for alice
    started 1
    context alice out
    submit_held
    started 2
    nigh pause 2
    submit_held
    started 3
    submit_held
    nigh list --json | jq -c 'map([.state, .pid, .paused, .proximity, .weight])' >before
    stop_agent KILL
    start_agent
    eventually state frozen 1 2
    same "$(nigh list --json | jq -c 'map([.state, .pid, .paused, .proximity, .weight])')" "$(cat before)"
    frozen_is 1 1
    frozen_is 1 2
    context alice in
    nigh resume 2
    release 1 2 3 4
    nigh wait --all
    starts_are 1 2 3 4
}

@test "a job that ends while there is no agent keeps its status and output" {
    start_agent
    submit -- sh -c "echo before; $WORKLOAD hold go; echo after; exit 9"
    eventually logged 1 before
    pid=$(field 1 pid)
    stop_agent TERM
    not process_ended "$pid"
    touch go
    eventually process_ended "$pid"
    start_agent
    exits 9 nigh wait 1
    same "$(nigh logs 1)" $'before\nafter'
}

@test "frozen time does not count towards --timeout, across a restart too" {
    start_agent
    # The job pauses itself, so that it cannot finish first.
    submit --timeout "$((2 + SLOWNESS))s" -- sh -c "$PROGRAMS/nigh pause \$NIGH_JOB_ID; sleep 1"
    eventually job 1 '.state == "frozen" and .frozen_s >= 1'
    stop_agent KILL
    start_agent
    eventually job 1 ".state == \"frozen\" and .frozen_s >= 4 + $SLOWNESS"
    nigh resume 1
    nigh wait 1
}

@test "when the keeper is killed its jobs are ended, and then lost or retried as they asked" {
    start_agent
    submit_held
    started 1
    submit_held --retries 1 --retry-delay 0
    started 2
    first=$(field 1 pid) second=$(field 2 pid)
    kill_keeper
    eventually state lost 1
    process_ended "$first"
    eventually starts_are 1 2 2
    process_ended "$second"
    release 2
    nigh wait 2
}

@test "when both are killed, the next agent ends what they left and runs the queue" {
    start_agent --slots 1
    submit_held
    submit_held
    started 1
    pid=$(field 1 pid)
    stop_agent KILL
    kill_keeper
    start_agent
    eventually state lost 1
    process_ended "$pid"
    eventually starts_are 1 2
}

@test "a process that has come by a stored PID is untouched" {
    need_root
    start_agent
    submit_held
    started 1
    pid=$(field 1 pid)
    stop_agent KILL
    kill -KILL "$pid"
    eventually test ! -e "/proc/$pid"
    kill_keeper
    background "$WORKLOAD" take-pid "$pid" < <(exec timeout "$PATIENCE" "$WORKLOAD" hold "$T/go" 3>&- 4>&-)
    eventually test -e "/proc/$pid"
    start_agent
    nigh cancel 1
    exits 1 nigh wait 1
    end_agent
    same "$(cgroup_of "$pid")" "$(cgroup_of self)"
    touch go
    child_exits 0
}

@test "a second agent on the same state is refused, and the first goes on" {
    start_agent
    refused 'another|already|in use' nighd --socket "$T/second"
    nigh run -- true
}

@test "a damaged store is kept aside, and the message says what to do" {
    start_agent
    nigh run -- true
    end_agent
    rm -f state/nigh.db-*
    seq 5000 | tee damage >state/nigh.db
    exits 1 nighd 2>message
    grep 'nigh.db.damaged-' message
    cmp damage state/nigh.db.damaged-*[0-9Z]
    start_agent
    nigh run -- true
    cmp damage state/nigh.db.damaged-*[0-9Z]
}
