#!/usr/bin/env bats
# Another process holds the store's write lock.

# shellcheck source=store.bash
source "$BATS_TEST_DIRNAME/store.bash"

clients_are_connected() {
    (($(find "/proc/$AGENT/fd" -lname 'socket:*' | wc -l) >= $1))
}

is_past() {
    ((EPOCHSECONDS > $1))
}

@test "every kind of write waits for the lock, while reads are answered and jobs are stopped" {
    start_agent
    submit -- true
    nigh wait 1
    submit_held
    submit_held
    submit_held
    started 2
    started 3
    pid=$(field 2 pid)
    nigh template add old -- true
    nigh token create old --scope read
    sockets=$(find "/proc/$AGENT/fd" -lname 'socket:*' | wc -l)
    hold_store 'BEGIN IMMEDIATE'

    writes=('submit -- touch submitted' 'run -- echo ran' 'set 4 --priority 3' 'rerun 1' 'cancel 2' 'context set al place=home'
        'context history bo --erase' 'template add new -- true' 'template start old' 'token create new --scope read'
        'token revoke old' 'account set acme --weight 2' 'policy use fifo' 'drain --off')
    writers=()
    for write in "${writes[@]}"; do
        # shellcheck disable=SC2086
        background "$PROGRAMS/nigh" $write >>printed
        writers+=("$CHILD")
    done
    eventually clients_are_connected $((sockets + ${#writes[@]} - 1))
    eventually process_ended "$pid"
    release 3 4
    nigh status --json | holds '.store_error == null'
    nigh list --json | holds 'length == 4'

    let_go
    for writer in "${writers[@]}"; do
        child_exits 0 "$writer"
    done
    nigh wait 3 4 5 6 7 8
    [ -e submitted ]
    grep -x ran printed
    stop_agent KILL
    start_agent
    state cancelled 2
    nigh token list --json | holds 'map(.name) == ["new"]'
    nigh context show al --json | holds '.[0].context.place == "home"'
}

@test "context that runs out under the lock is stored afterwards, and fires its trigger once" {
    start_agent
    nigh template add note -- true
    nigh trigger add leave --template note --for al --on proximity=distant
    nigh context set al proximity=in --expires 2s
    expiry=$((EPOCHSECONDS + 3))
    hold_store 'BEGIN IMMEDIATE'
    eventually is_past "$expiry"
    let_go
    eventually state 'done' 1
    nigh context history al --json | holds 'length == 2'
    exits 1 grep 'cannot write' agent.log
}

@test "an agent waits for the lock when it starts, to bring the store up to date too" {
    unpack_released_store
    for _ in migrates restores; do
        hold_store 'BEGIN IMMEDIATE'
        background sh -c 'until [ -e agent.log ]; do sleep 0.02; done; sleep 0.5; touch letting-go'
        start_agent
        exits 1 grep 'cannot write' agent.log
        submit -- true
        let_go
        stop_agent TERM
        rm agent.log
    done
}

@test "a lock that is not let go is reported, and the agent goes on afterwards" {
    start_agent
    hold_store 'BEGIN IMMEDIATE'
    refused 'cannot write the store: database is locked' nigh submit -- touch refused
    let_go
    nigh run -- true
    [ ! -e refused ]
}
