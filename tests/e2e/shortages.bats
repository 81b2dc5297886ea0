#!/usr/bin/env bats
# The host runs out of disk, descriptors or processes, or its disk fails. nigh says so, and goes on afterwards.
# shellcheck disable=SC2016

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

CLEANUP=(--cleanup 'echo "$NIGH_JOB_ID $NIGH_JOB_STATE" | tee -a cleaned')

says() {
    eventually job "$1" ".reason | test(\"$2\")"
}

cleaned_once() {
    eventually job 1 '.cleanup_outcome.state == "done"'
    same "$(<cleaned)" '1 done'
}

# leave_descriptors PID COUNT: lowers its soft limit to that many above the lowest free one.
leave_descriptors() {
    local free=0
    while [[ -L /proc/$1/fd/$free ]]; do free=$((free + 1)); done
    prlimit --pid "$1" --nofile="$((free + $2)):"
}

restore_descriptors() {
    prlimit --pid "$1" --nofile="$(ulimit -Hn):"
}

@test "on a full disk a submit fails clearly, and jobs, output and a cleanup go on once there is room" {
    use_small_disk
    start_agent --slots 1
    submit "${CLEANUP[@]}" -- sh -c 'echo 1 >>starts; $WORKLOAD hold release.1; seq 100000'
    submit_held
    started 1
    pid=$(field 1 pid)
    fill_disk
    refused 'full|space' nigh submit -- echo "$(seq 20000)"
    release 1 2
    eventually process_ended "$pid"
    says 2 'cannot start yet: .*space'
    nigh list --json | holds 'map(.id) == [1, 2]'
    [ ! -e cleaned ]
    make_room
    nigh wait 1 2
    starts_are 1 2
    cleaned_once
    logged 1 '1 done$'
    nigh run -- true
}

@test "the end of a cleanup outlasts a full disk, on which the agent and the keeper die" {
    use_small_disk
    start_agent
    submit --cleanup 'echo 1 done >>cleaned; $WORKLOAD hold release.1' -- true
    submit_held
    eventually test -s cleaned
    started 2
    fill_disk
    release 1
    eventually grep -q 'space.*until it can be written' agent.log
    stop_agent KILL
    AGENT_PREFIX=(nsenter --target "$KEEPER" --mount --wd)
    start_agent
    eventually grep -q 'until it can be written' agent.log
    kill_keeper
    make_room
    cleaned_once
    eventually state lost 2
    nigh run -- true
}

@test "while writes or syncs fail, submits are refused and exits are kept" {
    start_agent
    for call in pwrite64 fdatasync; do
        submit_held
        started "$JOB"
        trace "$AGENT" --inject="$call:error=EIO"
        release "$JOB"
        refused 'cannot write the store.*(I/O|input/output)' nigh submit -- touch refused
        untrace
        nigh run -- true
        nigh wait "$JOB"
    done
    stop_agent KILL
    start_agent
    nigh list --json | holds 'map(.state) == [range(4) | "done"]'
    [ ! -e refused ]
}

@test "a job's process is made during the commit, runs nothing before it ends, and goes if it fails" {
    start_agent
    nigh run -- true
    eventually has_no_folder "$TREE"
    before=$(holdings)
    trace "$AGENT" --inject=fdatasync:error=EIO:signal=STOP:when=1
    background "$PROGRAMS/nigh" submit -- touch refused 2>/dev/null
    eventually grep -q '^populated 1' "$TREE/2.1/cgroup.events"
    eventually grep -q 'stopped by SIGSTOP' calls
    eventually grep -q '^State:.S' "/proc/$(<"$TREE/2.1/cgroup.procs")/status"
    untrace
    kill -CONT "$AGENT"
    child_exits 1
    eventually holdings_are "$before"
    nigh run -- true
    [ ! -e refused ]
}

@test "a job whose log cannot be written goes on, and its later output is kept" {
    start_agent
    trace "$KEEPER" --inject=pwrite64:error=EIO
    submit -- sh -c 'echo first; $WORKLOAD hold release.1; echo second'
    eventually grep -q 'job 1: losing output: Input/output error' state/keeper.log
    untrace
    release 1
    nigh wait 1
    same "$(nigh logs 1)" second
}

@test "an agent with no descriptors says so, and thaws, starts and answers once it has some" {
    start_agent --slots 1
    submit_held
    started 1
    context alice in
    submit_held --for alice
    eventually state frozen 1
    started 2
    submit_held
    prlimit --pid "$AGENT" --nofile=3:
    release 2
    background "$PROGRAMS/nigh" status
    eventually grep -q 'cannot thaw it: Too many open files' agent.log
    eventually grep -q 'cannot accept.*Too many open files' agent.log
    restore_descriptors "$AGENT"
    release 1 3
    child_exits 0
    nigh wait 1 2 3
    starts_are 1 2 3
}

@test "a freeze that finds no descriptor is made later" {
    start_agent
    submit_held
    started 1
    trace "$AGENT" --inject=openat:error=EMFILE
    background "$PROGRAMS/nigh" pause 1
    says 1 'not frozen it yet'
    untrace
    eventually state frozen 1
    frozen_is 1 1
    wait "$CHILD" || true
}

refused_or_wait() {
    refused 'short of descriptors' nigh status && return
    background "$PROGRAMS/nigh" wait 2
    return 1
}

@test "connections cannot take the descriptors that the jobs they wait for need" {
    start_agent --slots 1
    submit_held
    submit_held
    started 1
    leave_descriptors "$AGENT" 14
    eventually refused_or_wait
    release 1 2
    started 2
    eventually state 'done' 1 2
}

@test "a keeper that is short of descriptors runs the jobs in turns, and loses no output" {
    start_agent --slots 9
    leave_descriptors "$KEEPER" 40
    seq 9 | nigh submit --each - -- sh -c '$WORKLOAD hold release.1; echo $0; $WORKLOAD hold release.2'
    says 9 'cannot start yet: Too many open files'
    release 1
    for id in $(nigh list --json | jq '.[] | select(.state == "running").id'); do
        eventually logged "$id" "$id"
    done
    nigh cancel 1
    eventually job 1 '.signal == 15'
    release 2
    nigh wait {2..9}
    logged 9 9
}

@test "with no processes to spare, a job and a cleanup wait and say why, and a reload is refused" {
    need_root
    if [[ -n ${NIGH_TEST_CGROUP-} ]]; then
        pids=$NIGH_TEST_CGROUP/${T##*/}
    else
        pids=$(cgroup_of self pids)/${T##*/}
        mkdir "$pids"
        CGROUPS+=("$pids")
        [[ -e $pids/pids.max ]] || skip "needs a cgroup that passes the pids controller down"
        AGENT_PREFIX=(sh -c 'echo 0 >"$0/cgroup.procs" && exec "$@"' "$pids")
    fi
    start_agent --slots 1
    submit_held "${CLEANUP[@]}"
    submit_held
    started 1
    eventually grep -qx workload "/proc/$(field 1 pid)/comm"
    echo 0 >"$pids/pids.max"
    release 1 2
    says 2 'cannot start yet: .*processes'
    eventually grep -q 'job 1: cannot start its --cleanup command yet: .*processes' agent.log
    refused 'cannot reload' nigh reload
    echo max >"$pids/pids.max"
    nigh wait 1 2
    starts_are 1 2
    cleaned_once
    nigh reload
}

@test "a nigh run whose exec finds no process to spare fails, since its streams have been handed over" {
    share_programs
    AGENT_PREFIX=(prlimit --nproc=0)
    start_agent
    background setpriv --reuid 61001 --regid 61001 --groups "$(id -g)" "$PROGRAMS/nigh" run -- true
    child_exits 126
    job 1 '.state == "failed" and (.reason | test("processes"))'
}
