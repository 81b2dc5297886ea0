#!/usr/bin/env bats
# A job that waits for a file lock gives its need to the holder. What nothing shows is left to the last resort.

# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"

LOCKER=(/usr/bin/python3 -S locks.py)

ben() {
    as_user 61002 "$GROUP" nigh "$@"
}

# start_one_slot [OPTION...]: with subjects `far` and `here`.
start_one_slot() {
    cp "$BATS_TEST_DIRNAME/locks.py" .
    start_agent --slots 1 "$@"
    context far distant
    context here in
}

got() {
    eventually test -e "got.$1"
}

# submit_holder KIND [OPTION...]
submit_holder() {
    submit --for far "${@:2}" -- "${LOCKER[@]}" "$1" hold
    got "$JOB"
}

# wanted_by WAITER HOLDER...
wanted_by() {
    local id
    for id in "${@:2}"; do
        job "$id" ".state == \"running\" and .need == \"in\" and (.need_from | test(\"^job $1 wants a file lock\"))" || return
    done
}

# hand_over HELD WAITER...: a job that is in displaces the holder, and must get the lock even so.
hand_over() {
    rm -f let-go end
    submit_holder "$1"
    local holder=$JOB
    submit --for here -- "${@:2}"
    eventually wanted_by "$JOB" "$holder"
    touch let-go end
    nigh wait "$JOB" "$holder"
}

make_database() {
    /usr/bin/python3 -c "import sqlite3; sqlite3.connect('locked').executescript('PRAGMA journal_mode = $1; CREATE TABLE IF NOT EXISTS marks (n)')"
}

# The job is frozen, and still is after several surveys.
stays_frozen() {
    eventually frozen_is 1 "$1"
    local cgroup before
    cgroup=$(field "$1" cgroup)
    before=$(cpu_usec "$cgroup")
    sleep "${2:-1}"
    same "$(cpu_usec "$cgroup")" "$before"
}

wake_ups() {
    cgroup_value <(tr ':\t' ' ' <"/proc/$AGENT/status" | tr -s ' ') voluntary_ctxt_switches
}

agent_sleeps() {
    local before
    before=$(wake_ups)
    sleep 1.2
    same "$(wake_ups)" "$before"
}

hand_over_each_kind() {
    for kind in flock posix ofd; do
        hand_over "$kind" "${LOCKER[@]}" "$kind" block
        hand_over "$kind" "${LOCKER[@]}" "$kind" poll
    done
    hand_over posix "${LOCKER[@]}" OFD block
}

hand_over_databases() {
    make_database DELETE
    hand_over sqlite "${LOCKER[@]}" sqlite poll
    hand_over SQLITE "${LOCKER[@]}" sqlite poll
    make_database WAL
    hand_over sqlite "${LOCKER[@]}" sqlite poll
}

@test "the holder of a flock, POSIX or OFD lock is thawed for a job that blocks or polls" {
    start_one_slot
    hand_over_each_kind
}

@test "a SQLite writer with a busy timeout gets past a frozen writer or reader" {
    start_one_slot
    hand_over_databases
}

@test "both hold without eBPF too" {
    configure agent 'probes = no'
    start_one_slot
    hand_over_each_kind
    rm locked
    hand_over_databases
}

@test "the probes see a job that opens the file anew for each try" {
    start_one_slot --policy adaptive
    need_host '.probes_error == null'
    hand_over flock sh -c 'until flock -n locked true; do sleep 0.1; done'
}

@test "a job that tries once, wants other bytes or wants another kind of lock thaws nobody" {
    start_one_slot
    need_host '.probes_error == null'
    submit --for far -- "${LOCKER[@]}" posix hold 7
    got 1
    submit --for here -- sh -c "${LOCKER[*]} flock block && ${LOCKER[*]} posix block 8 && ${LOCKER[*]} posix try 7"
    eventually test -e refused.2
    stays_frozen 1
}

@test "a lock is found in a child that inherited it, after its taker has exited" {
    start_one_slot
    submit --for far -- sh -c "exec 9>locked; flock 9; sh -c 'exec \$WORKLOAD hold let-go' & exec 9>&-; touch got.1; wait"
    got 1
    submit --for here -- flock locked true
    eventually wanted_by 2 1
    touch let-go
    nigh wait 2
}

# Not with the harness's agent, since the numbers of these processes mean nothing outside.
@test "so it is in a PID namespace, where /proc/locks leaves it out" {
    need_root
    need_cgroup
    (enter_home && PATH=$PROGRAMS:$PATH exec unshare --pid --fork --mount-proc sh -e) 3>&- 4>&- <<END
nighd --config nighd.conf --state-dir "$T/state" --socket "$NIGH_SOCKET" --group 0 --slots 2 </dev/null 2>agent.log &
trap 'nigh shutdown; wait' EXIT
await() { timeout $PATIENCE sh -c "until \$1; do sleep 0.05; done"; }
await 'grep -qw ready agent.log'
nigh submit --for far -- sh -c 'exec 9>locked; flock 9; touch got.1; exec $WORKLOAD hold let-go'
await 'test -e got.1'
nigh context set far proximity=out
touch let-go
nigh submit -- flock locked true
timeout $PATIENCE nigh wait 2
END
}

@test "all who share a lock are thawed, and each is frozen again once it has let go" {
    start_one_slot
    context close near
    submit_holder FLOCK
    submit --for close -- "${LOCKER[@]}" FLOCK hold
    got 2
    submit --for here -- flock locked "$WORKLOAD" hold end
    eventually wanted_by 3 1 2
    touch let-go
    eventually state frozen 1 2
    job 1 '.need == "distant" and .need_from == null'
    state running 3
}

@test "need goes down a chain of locks" {
    start_one_slot
    context close near
    submit_holder flock
    submit --for close -- flock second sh -c 'touch got.2; flock locked true'
    got 2
    submit --for here -- flock second true
    eventually wanted_by 3 2
    eventually wanted_by 2 1
    touch let-go
    nigh wait 3
}

@test "a holder that is out runs until it lets go, or until its waiter goes" {
    start_one_slot --slots 2
    submit_holder flock
    context far out
    for ending in 'nigh cancel 2' 'touch let-go'; do
        submit --for here -- flock locked "$WORKLOAD" hold end
        eventually wanted_by "$JOB" 1
        $ending
        eventually job 1 '.state == "frozen" and .need == "out"'
    done
}

@test "a paused holder stays paused, and closed cancels a holder" {
    start_one_slot
    submit_holder flock
    nigh pause 1
    submit --for here -- flock locked true
    eventually job 1 '.need == "in"'
    stays_frozen 1 0.5
    nigh resume 1
    eventually wanted_by 2 1
    context far closed
    nigh wait 2
    state cancelled 1
}

@test "a holder that asked to be requeued is requeued" {
    start_one_slot
    submit_holder flock --preempt requeue
    submit --for here -- flock locked "$WORKLOAD" hold end
    eventually state queued 1
    touch let-go end
    nigh wait 1 2
    job 1 '.attempt == 2'
}

@test "another user's holder is thawed but keeps its need, and neither learns of the other" {
    share_programs
    chmod 1777 .
    install -m 666 /dev/null locked
    start_one_slot --group "$GROUP"
    ann submit --for away -- "${LOCKER[@]}" flock hold
    got 1
    ann context set away proximity=out
    eventually state frozen 1
    ben context set here proximity=in
    ben submit --for here -- flock locked "$WORKLOAD" hold end
    eventually job 1 '.state == "running" and .need == "out" and .need_from == null'
    { ann show 1 && ann show 1 --json && ann why 1; } >told.ann
    { ben show 2 && ben show 2 --json && ben why 2; } >told.ben
    not grep -E 'job 2|61002' told.ann
    not grep -E 'job 1|61001' told.ben
    touch let-go
    eventually state frozen 1
}

@test "a new agent finds the wait again" {
    start_one_slot
    submit_holder ofd
    submit --for here -- "${LOCKER[@]}" ofd poll
    eventually wanted_by 2 1
    stop_agent KILL
    start_agent
    eventually wanted_by 2 1
    touch let-go
    nigh wait 2
}

@test "a frozen job with more descriptors than are read does not hide another's lock" {
    start_one_slot
    context close near
    submit --for far -- bash -c 'ulimit -n 1024; for _ in {1..1000}; do exec {fd}</dev/null; done
        for _ in {1..12}; do sleep 600 & done; touch got.1; wait'
    got 1
    submit --for close -- "${LOCKER[@]}" flock hold
    got 2
    submit --for here -- flock locked true
    eventually wanted_by 3 2
    state frozen 1
}

@test "the agent sleeps while the frozen jobs hold no lock" {
    configure agent 'pressure = no'
    start_one_slot --slots 2
    submit --for far -- sleep 600
    submit --for here -- sleep 600
    context far out
    eventually frozen_is 1 1
    eventually agent_sleeps
}

## Holders with slots

# boost_seated KIND ROLE
boost_seated() {
    rm -f let-go end
    submit_holder "$1"
    local holder=$JOB weight
    weight=$(field "$holder" weight)
    submit --for here -- "${LOCKER[@]}" "$@"
    eventually wanted_by "$JOB" "$holder"
    job "$holder" ".weight > $(field 1 weight)"
    touch let-go
    eventually job "$holder" ".state == \"running\" and .need == \"distant\" and .weight == $weight"
    touch end
    nigh wait "$JOB" "$holder"
}

boost_seated_each_way() {
    start_one_slot --slots 3
    context close near
    submit --for close -- sleep 600
    boost_seated flock block
    boost_seated ofd block
    boost_seated posix poll
}

@test "a holder that has its slot gets its waiter's need and weight, until it lets go" {
    boost_seated_each_way
}

@test "it does without eBPF too" {
    configure agent 'probes = no'
    boost_seated_each_way
}

@test "the agent seldom wakes for a job that is ahead, or for a wait that could raise no need" {
    configure agent 'pressure = no'
    start_one_slot --slots 3
    submit_holder flock
    submit --for far -- flock locked true
    submit --for here -- sleep 600
    eventually job 3 '.state == "running"'
    sleep 1.5
    eventually agent_sleeps
    job 1 '.need == "distant"'
}

@test "an OFD wait counts for the job that blocked, and not for one that did so earlier and has the file open" {
    start_one_slot --slots 3
    need_host '.probes_error == null'
    context close near
    submit_holder ofd
    submit --for here -- sh -c "exec 9<locked; ${LOCKER[*]} ofd block; exec sleep 600"
    eventually wanted_by 2 1
    touch let-go end
    got 2
    nigh wait 1
    rm let-go end
    submit_holder ofd
    submit --for close -- "${LOCKER[@]}" ofd block
    eventually job 3 '.need != "distant"'
    job 3 '.need == "near" and (.need_from | test("^job 4 "))'
}

## The last resort

@test "a displaced job thaws at idle weight while the slots' jobs use no CPU, and only so long" {
    configure agent 'idle-patience = 1s'
    start_one_slot
    mkfifo pipe
    submit --for far -- sh -c "touch got.1; $WORKLOAD hold let-go; echo >pipe; sleep 600"
    got 1
    submit --for here -- sh -c "read -r _ <pipe; exec $WORKLOAD burn 60000"
    eventually job 1 '.state == "running" and .weight == 0 and .need == "distant" and (.reason | test("no CPU"))'
    touch let-go
    eventually state frozen 1
}

@test "the last resort thaws neither a paused job nor one that is out, and can be turned off" {
    configure agent 'idle-patience = 1s'
    start_one_slot
    context gone distant
    submit_held --for gone
    started 1
    context gone out
    submit_held --for far
    started 2
    nigh pause 2
    submit_held --for far
    started 3
    submit --for here -- sleep 600
    eventually job 3 '.state == "running" and .weight == 0'
    state frozen 1 2
    sed -i 's/= 1s/= none/' nighd.conf
    nigh reload
    stays_frozen 3 1.5
}
