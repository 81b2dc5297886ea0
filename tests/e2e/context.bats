#!/usr/bin/env bats
# Context moves jobs, and the kernel shows it.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "a job starts distant, and its weight in the kernel follows its subject" {
    start_agent
    need_host .weights
    submit_held --for alice
    started 1
    pid=$(field 1 pid)
    job 1 '.proximity == "distant" and .weight == 10'
    same "$(kernel_weight "$pid")" 10
    context alice near
    same "$(kernel_weight "$pid")" 100
    context alice in
    same "$(kernel_weight "$pid")" 1000
    nigh context show alice | grep -w in
}

@test "out freezes a job and stops its CPU time, in resumes it, and closed leaves nothing" {
    start_agent
    submit --for alice -- nice "$WORKLOAD" burn 999000
    context alice in
    eventually job 1 '.pid != null'
    pid=$(field 1 pid) cgroup=$(field 1 cgroup)
    context alice out
    frozen_is 1 1
    used=$(cpu_usec "$cgroup")
    eventually job 1 '.state == "frozen" and .reason == "alice is out" and .frozen_s > 0.3'
    # The kernel says "frozen" just before the process leaves the CPU.
    not cpu_reaches "$cgroup" $((used + 10000))
    context alice in
    frozen_is 0 1
    eventually cpu_reaches "$cgroup" $((used + 30000))
    context alice closed
    eventually state cancelled 1
    process_ended "$pid"
    [ ! -e "$cgroup" ]
}

@test "closed cancels only that subject's present jobs, and later ones are distant" {
    start_agent --slots 3
    submit_held --for alice
    submit_held --for bob
    submit_held
    context alice closed
    eventually state cancelled 1
    submit_held --for alice
    started 4
    state running 2 3 4
    job 4 '.proximity == "distant"'
}

@test "out becomes closed after the policy's grace time" {
    write_policy brief.conf 's/^grace *=.*/grace = 300ms/'
    start_agent --policy "$T/brief.conf"
    submit_held --for alice
    context alice in
    context alice out
    eventually state cancelled 1
}

@test "--must-finish outlives out and closed, as a distant job" {
    start_agent
    submit_held --for alice --must-finish
    started 1
    for proximity in out closed; do
        context alice in
        job 1 '.proximity == "in"'
        context alice "$proximity"
        job 1 '.state == "running" and .proximity == "distant"'
    done
    release 1
    nigh wait 1
}

@test "a better job takes a slot by freezing a worse one, which goes on afterwards" {
    start_agent --slots 1
    submit_held --for alice
    started 1
    submit_held --for bob
    state queued 2
    context bob in
    started 2
    eventually state frozen 1
    frozen_is 1 1
    release 1 2
    nigh wait --all
    starts_are 1 2
}

@test "--preempt weight is never frozen by a policy" {
    start_agent --slots 1
    submit_held --for alice --preempt weight
    started 1
    context bob in
    submit_held --for bob
    frozen_is 0 1
    context alice near
    context alice out
    frozen_is 0 1
    job 1 '.state == "running" and .frozen_s == 0'
}

@test "--preempt requeue stops a job and starts it again later" {
    start_agent --slots 1
    submit_held --for alice --preempt requeue
    started 1
    pid=$(field 1 pid)
    context bob in
    submit_held --for bob
    eventually state queued 1
    process_ended "$pid"
    started 2
    release 1 2
    nigh wait --all
    starts_are 1 2 1
}

@test "a pause by hand outlasts any policy" {
    start_agent
    submit_held --for alice
    started 1
    nigh pause 1
    for proximity in in out near; do
        context alice "$proximity"
        frozen_is 1 1
    done
    job 1 '.state == "frozen" and .paused'
    nigh resume 1
    frozen_is 0 1
    state running 1
}

@test "fifo takes no notice of who is near" {
    start_agent --slots 1 --policy fifo
    submit_held --for alice
    submit_held --for bob
    submit_held --for carol
    context carol in
    release 1 2 3
    nigh wait --all
    starts_are 1 2 3
}

@test "a freeze that does not complete is not claimed, and the agent keeps answering" {
    need_root
    [[ -w /dev/fuse ]] || skip "needs /dev/fuse"
    configure agent stop-grace=200ms
    start_agent
    mkdir unserved
    submit -- "$WORKLOAD" block-freeze unserved
    eventually logged 1 mounted
    eventually grep -q '^State:.D' "/proc/$(field 1 pid)/status"
    background "$PROGRAMS/nigh" pause 1
    eventually grep -qx 1 "$(field 1 cgroup)/cgroup.freeze"
    nigh run -- true
    child_exits 1
    frozen_is 0 1
    job 1 '.state == "running" and .paused and .frozen_s == 0'
    nigh cancel 1
    eventually state cancelled 1
}
