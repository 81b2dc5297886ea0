#!/usr/bin/env bats
# nigh run behaves like the command itself.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "run has the caller's stdin, stdout, stderr and exit status" {
    start_agent
    printf 'in\0\xff' >input
    exits 5 nigh run -- sh -c 'cat; echo complaint >&2; exit 5' <input >out 2>err
    cmp input out
    same "$(cat err)" complaint
}

@test "run's output ends when the job does, so a pipeline finishes" {
    start_agent
    same "$(echo word | nigh run -- cat | timeout "$PATIENCE" tr w W)" Word
}

@test "run gives a shell's statuses for a signal and a missing program" {
    start_agent
    exits 137 nigh run -- sh -c 'kill -KILL $$'
    exits 127 nigh run -- no-such-program 2>err
    grep no-such-program err
}

@test "run passes signals on" {
    start_agent
    for signal in INT TERM HUP; do
        background "$PROGRAMS/nigh" run -- \
            sh -c "trap 'exit 42' $signal; touch $signal; while :; do sleep 0.05; done"
        eventually test -e "$signal"
        kill "-$signal" "$CHILD"
        child_exits 42
    done
}

@test "a run job leads a session with no controlling terminal" {
    start_agent
    read -r pid _ _ _ _ session terminal _ < <(nigh run -- cat /proc/self/stat)
    same "$session $terminal" "$pid 0"
}

@test "a run job is never retried" {
    start_agent
    refused retries nigh run --retries 2 -- false
    nigh list --json | holds '. == []'
}

@test "a run job is cancelled when its client dies, running or queued" {
    start_agent --slots 1
    background "$PROGRAMS/nigh" run -- sleep 999
    first=$CHILD
    eventually state running 1
    background "$PROGRAMS/nigh" run -- touch ran
    eventually state queued 2
    kill -KILL "$CHILD"
    child_exits 137
    eventually state cancelled 2
    kill -KILL "$first"
    child_exits 137 "$first"
    eventually state cancelled 1
    [ ! -e ran ]
}

@test "run, wait and logs -f reconnect across a restart of the agent" {
    start_agent
    script="echo before; $WORKLOAD hold go; echo after; exit 6"
    submit -- sh -c "$script"
    background "$PROGRAMS/nigh" wait 1
    waiter=$CHILD
    background "$PROGRAMS/nigh" logs -f 1 >followed
    follower=$CHILD
    background "$PROGRAMS/nigh" run -- sh -c "$script" >ran
    runner=$CHILD
    eventually grep -q before followed
    eventually grep -q before ran
    background "$PROGRAMS/nigh" run -- echo late >queued
    eventually state queued 3
    stop_agent KILL
    start_agent
    touch go
    child_exits 0
    child_exits 6 "$waiter"
    child_exits 0 "$follower"
    child_exits 6 "$runner"
    same "$(cat followed ran queued)" $'before\nafter\nbefore\nafter\nlate'
}
