#!/usr/bin/env bats
# A person who waits for a job makes its need `in`.
# shellcheck disable=SC2016

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# at_terminal SCRIPT: runs it on a terminal, and then shows its status there.
at_terminal() {
    PATH=$PROGRAMS:$PATH term new-session -d -x 120 -y 12 "$1; echo status \$?; read -r line"
    CHILDREN+=("$(term display-message -p '#{pid}')")
}

# need LEVEL ID
need() {
    job "$2" ".need == \"$1\""
}

# has_come_back PID: the agent has a wait of that process which is not one from before its restart.
has_come_back() {
    grep -l "\"pid\": *$1\b" state/open-waits/* | grep -qvxFf waits.before
}

same_waits() {
    same "$(find state/open-waits -type f | wc -l)" "$1"
}

# restart_under SIGNAL PID...: returns once those commands are waiting again.
restart_under() {
    local pid
    printf '%s\n' state/open-waits/* >waits.before
    stop_agent "$1"
    start_agent
    for pid in "${@:2}"; do eventually has_come_back "$pid"; done
}

# until_it_waits COMMAND...: starts a command that changes nothing that can be seen.
until_it_waits() {
    trace "$AGENT" -e trace=recvmsg,recvfrom,read -s 200
    "$@"
    eventually grep -q 'Wait.0' calls
    untrace
}

start_with_grace() {
    write_policy brief.conf "s/^grace = .*/grace = $1/"
    start_agent --slots 1 --policy "$T/brief.conf"
}

start_cancelling_at_out() {
    write_policy strict.conf 's/^action = freeze/action = cancel/'
    start_agent --policy "$T/strict.conf"
}

# Job 1 is near and has the only slot, and job 2 is distant.
queue_behind_nearer() {
    start_agent --slots 1 --policy adaptive
    context ann near
    submit_held --for ann
    started 1
    submit_held --for ben
}

@test "wait on a terminal makes its job in, for as long as it waits" {
    queue_behind_nearer
    at_terminal 'nigh wait 2'
    started 2
    job 2 '.need == "in" and .proximity == "distant" and (.need_from | test("waiting"))'
    eventually state frozen 1
    term send-keys C-c
    eventually state running 1
    need distant 2
}

@test "logs -f on a terminal does too, and between the pieces of the log" {
    start_agent --slots 1
    context ann near
    submit_held --for ann
    started 1
    submit --for ben -- sh -c 'seq 5 | while read -r n; do echo "line $n"; sleep 0.02; done'
    at_terminal 'nigh logs -f 2'
    eventually on_screen '^status 0$'
    on_screen '^line 5$'
    job 2 '.state == "done" and .frozen_s == 0'
}

@test "run on a terminal starts its job for a subject that is out, even where that cancels" {
    start_cancelling_at_out
    context ben out
    exits 1 nigh run --for ben -- true
    at_terminal 'nigh run --for ben -- echo served'
    eventually on_screen '^status 0$'
    same "$(grep . screen)" $'served\nstatus 0'
}

@test "a program is a person only if it says --needed" {
    queue_behind_nearer
    for command in wait 'logs -f'; do
        # shellcheck disable=SC2086
        until_it_waits background "$PROGRAMS/nigh" $command 2 2>/dev/null
        need distant 2
        # shellcheck disable=SC2086
        background "$PROGRAMS/nigh" $command --needed 2
        eventually need in 2
        kill -KILL "$CHILD"
        eventually need distant 2
    done
    background "$PROGRAMS/nigh" run --for ben -- true 2>/dev/null
    eventually job 3 '.need == "distant" and .state == "queued"'
    nigh run --needed --for ben -- true
    refused 'only with -f' nigh logs --needed 2
}

@test "wait --all on a terminal changes nothing, unless it says --needed" {
    queue_behind_nearer
    until_it_waits at_terminal 'nigh wait --all'
    need near 1
    need distant 2
    background "$PROGRAMS/nigh" wait --all --needed
    eventually need in 1
    need in 2
}

@test "a job with a terminal is no person" {
    start_agent --slots 1
    at_terminal "nigh run -- nigh run --for ben -- $WORKLOAD hold release"
    eventually job 2 '.need == "in" and (.need_from | test("job 1"))'
}

@test "a person's need reaches what the job comes after" {
    queue_behind_nearer
    submit --for cat --after 2 -- true
    release 2
    nigh wait --needed 3
    state running 1
}

@test "a serial queue stays serial while a person waits for a later plain job" {
    start_agent --slots 1
    for _ in 1 2 3; do submit_held; done
    started 1
    background "$PROGRAMS/nigh" wait --needed 3
    eventually need in 3
    state running 1
    release 1
    started 2
    state queued 3
    release 2 3
    child_exits 0
    starts_are 1 2 3
    nigh list --json | holds 'all(.frozen_s == 0)'
}

@test "beginning to wait overrides an earlier out, and no grace runs out meanwhile" {
    start_with_grace "${SLOWNESS}s"
    submit_held --for ben
    started 1
    background "$PROGRAMS/nigh" wait --needed 1
    eventually need in 1
    context ben out
    state frozen 1
    kill -KILL "$CHILD"
    background "$PROGRAMS/nigh" wait --needed 1
    eventually state running 1
    submit_held --for cat
    context cat out
    eventually state cancelled 2
    job 1 '.state == "running" and .need == "in" and .proximity == "out"'
    kill -KILL "$CHILD"
    eventually state cancelled 1
}

@test "a later out or closed overrides the person, and a later near does not" {
    start_agent
    submit_held --for ben
    background "$PROGRAMS/nigh" wait --needed 1 2>err
    eventually job 1 '.need == "in" and .state == "running"'
    context ben out
    job 1 '.need == "out" and .state == "frozen"'
    context ben near
    job 1 '.need == "in" and .state == "running"'
    context ben closed
    child_exits 143
    grep closed err
}

@test "a person undoes no pause" {
    start_agent
    submit_held --for ben
    started 1
    nigh pause 1
    background "$PROGRAMS/nigh" wait --needed 1
    eventually need in 1
    state frozen 1
}

@test "nobody can raise another user's job, or learn of it" {
    share_programs
    start_agent --group 61000
    submit_held --for ben
    refused 'no job 1 of yours' as_user 61001 61000 nigh wait --needed 1
    need distant 1
}

@test "people outlast a restart, even where out cancels" {
    start_cancelling_at_out
    context ben out
    background "$PROGRAMS/nigh" run --needed --for ben -- "$WORKLOAD" hold release.1
    eventually state running 1
    for signal in KILL TERM; do
        restart_under "$signal" "$CHILD"
        job 1 '.state == "running" and .need == "in"'
    done
    release 1
    child_exits 0
    eventually same_waits 0
}

@test "a restart neither ends a person's grace, nor makes them later news than an out" {
    start_with_grace 1h
    submit_held --for ann
    started 1
    context ann out
    submit_held --for ben
    background "$PROGRAMS/nigh" logs -f --needed 1
    first=$CHILD
    background "$PROGRAMS/nigh" wait --needed 2
    eventually need in 1
    eventually need in 2
    context ben out
    restart_under KILL "$first" "$CHILD"
    need in 1
    need out 2
    context ben near
    need in 2
    sed -i 's/^grace = .*/grace = 0s/' brief.conf
    restart_under KILL "$first" "$CHILD"
    job 1 '.need == "in" and .proximity == "out"'
}

@test "a person who has gone meanwhile counts for nothing after a restart" {
    start_agent
    submit_held --for ben
    background "$PROGRAMS/nigh" wait --needed 1
    eventually need in 1
    stop_agent KILL
    kill -KILL "$CHILD"
    child_exits 137
    echo '{"pid": 1' >state/open-waits/7
    start_agent
    need distant 1
    same_waits 0
}

@test "run says on a terminal when its job is queued or frozen, and why" {
    start_agent --slots 1
    submit_held
    started 1
    background "$PROGRAMS/nigh" run -- true 2>piped
    eventually state queued 2
    at_terminal "nigh run -- $WORKLOAD hold release.3"
    eventually on_screen '^nigh: job 3 is queued: waiting for a slot$'
    release 1
    child_exits 0
    [[ ! -s piped ]]
    eventually on_screen '^nigh: job 3 is running$'
    nigh pause 3
    eventually on_screen '^nigh: job 3 is frozen: paused by hand$'
    release 3
    nigh resume 3
    eventually on_screen '^status 0$'
    same "$(grep -c 'queued\|frozen' screen)" 2
}

@test "run says nothing of a job that starts at once" {
    start_agent
    at_terminal 'nigh run -- sleep 0.7'
    eventually on_screen '^status 0$'
    same "$(grep . screen)" 'status 0'
}
