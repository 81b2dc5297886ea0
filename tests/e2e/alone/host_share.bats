#!/usr/bin/env bats
# What the jobs leave to the rest of the host. This runs with no other test beside it.

# shellcheck source=../harness.bash
source "$BATS_TEST_DIRNAME/../harness.bash"
# shellcheck source=../cpu_parts.bash
source "$BATS_TEST_DIRNAME/../cpu_parts.bash"

# Sets TOP, the folder that has the tree's weight.
find_top() {
    need_host .weights
    TOP=$(cgroup_of "$(pid_of "$1")" cpu)
    TOP=${TOP%/jobs/*}
}

top_weighs() {
    grep -qsxE "$1|$(($1 * 1024 / 100))" "$TOP"/cpu.{weight,shares}
}

@test "on one CPU a process outside keeps 85% beside distant jobs, and half beside one that is in" {
    start_agent --policy adaptive
    submit --for alice -- "${BURN[@]}"
    submit --for bob -- "${BURN[@]}"
    find_top 1
    local outside=${TOP%/*}/${T##*/}.outside
    mkdir "$outside"
    CGROUPS+=("$outside")
    # shellcheck disable=SC2016 # the inner shell expands them
    background sh -c 'echo 0 >"$0/cgroup.procs" && exec "$@"' "$outside" "${BURN[@]}"
    eventually have_used 50 "$CHILD"

    gets_between 85 99 1000 "$CHILD" "$(pid_of 1)" "$(pid_of 2)"
    context alice in
    gets_between 42 58 1000 "$CHILD" "$(pid_of 1)" "$(pid_of 2)"

    kill "$CHILD"
    eventually rmdir "$outside"
    CGROUPS=()
}

@test "the tree's weight goes by need, and comes back when the agent goes" {
    start_agent
    submit_held --for alice
    find_top 1
    eventually top_weighs 5
    submit_held
    eventually top_weighs 100
    release 2
    eventually top_weighs 5
    background "$PROGRAMS/nigh" wait --needed 1
    eventually top_weighs 100
    kill "$CHILD"
    eventually top_weighs 5

    stop_agent KILL
    eventually top_weighs 100
    start_agent
    eventually top_weighs 5
    nigh policy use fifo
    eventually top_weighs 100
    nigh policy use context
    eventually top_weighs 5
    context alice out
    eventually top_weighs 100
}

@test "the OOM killer takes a job first, and a job can ask to be treated as any process" {
    share_programs
    start_agent
    same "$(as_user 5001 "${GROUPS[0]}" nigh run -- sh -c 'cat /proc/self/oom_score_adj
        echo 0 >/proc/self/oom_score_adj && cat /proc/self/oom_score_adj' | paste -sd ' ')" '1000 0'
}
