#!/usr/bin/env bats
# Changing the policy, asking why, backfill, the bounds on frozen jobs, and exporting a trace.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

policy_is() {
    nigh status --json | holds ".policy == \"$1\""
}

why() {
    nigh why "$1" | tr '\n' ' ' | grep -E -- "$2" >/dev/null || fail "no /$2/ in: $(nigh why "$1")"
}

@test "policies are listed, shown and checked without an agent" {
    nigh policy list --json | holds 'length >= 10 and all(.description != "" and (.in_force | not))'
    nigh policy show context | cmp - "$PROGRAMS/policies/context.conf"
    write_policy bad.conf 's/^weight = 1000/wieght = 1000/'
    refused 'bad.conf:[0-9]+: unknown key "wieght"' nigh policy check bad.conf
    refused 'no policy "lifo"' nigh policy show lifo
}

@test "every policy takes over running, frozen and queued jobs, and loses none" {
    start_agent --slots 1
    submit_held --for alice
    started 1
    submit_held
    started 2
    submit_held
    for policy in $(nigh policy list --json | jq -r '.[].name'); do
        nigh policy use "$policy"
        policy_is "$policy"
        nigh status --json | holds '.slots_used == 1 and .jobs.queued + .jobs.running + .jobs.frozen == 3'
    done
    release 1 2 3
    nigh wait --all
    starts_are 1 2 3
}

@test "a chosen policy outlasts a restart and its file, until --policy or the configuration names another" {
    configure agent policy=context
    DEFAULT_OPTIONS=()
    start_agent
    write_policy night.conf 's/^weight = 100$/weight = 77/'
    nigh policy use night.conf
    rm night.conf
    refused 'cannot read the policy night.conf' nigh policy use night.conf
    stop_agent KILL
    start_agent
    nigh policy list --json | holds 'map(select(.in_force).name) == ["night"]'
    submit_held
    job 1 '.weight == 77'

    stop_agent KILL
    sed -i s/context/hrrn/ nighd.conf
    start_agent
    policy_is hrrn
    nigh policy use fifo
    stop_agent KILL
    start_agent --policy hrrn
    policy_is hrrn
}

@test "only an administrator changes the policy" {
    share_programs
    start_agent --group 4000
    refused 'only root' as_user 4001 4000 nigh policy use fifo
    as_user 4001 4000 nigh policy show | grep -q 'order = priority'
}

@test "why says what holds a job, what is ahead of it, and what would change that" {
    start_agent --slots 1
    submit_held
    submit_held
    submit_held --for 'a b'
    submit_held --after 2
    started 1
    why 1 'is running.*weight is 100'
    why 3 "is queued.*1 of 1: job 1.*1 waiting: job 2.*context set 'a b' proximity=in"
    why 4 'Job 2 must succeed first'
    context 'a b' in
    why 1 'is frozen: gave way to job 3'
    context 'a b' out
    why 3 'a b is out.*cancelled in (9m|10m)'
    context 'a b' closed
    why 3 'was cancelled: the window of a b closed.*--must-finish'
    nigh pause 2
    why 2 'nigh resume 2'
}

@test "why names no job of another user" {
    share_programs
    start_agent --slots 1 --group 4000
    submit_held
    submit_held
    as_user 4001 4000 nigh submit -- true
    as_user 4001 4000 nigh why 3 --json | holds '.ahead | .waiting == 1 and .first == [] and .holders == []'
    refused 'no job 1 of yours' as_user 4001 4000 nigh why 1
}

@test "the default policy backfills idle CPUs with windowed jobs, up to its cap" {
    AGENT_PREFIX=(taskset -c "$(taskset -pc $$ | grep -oE '[0-9]+$')")
    DEFAULT_OPTIONS=()
    start_agent
    policy_is adaptive
    submit_held
    started 1
    submit_held
    for _ in 3 4 5; do submit_held --for alice; done
    started 4
    nigh status --json | holds '.slots == 1 and .slots_used == 1 and .backfilled == 2'
    job 3 '.state == "running" and .weight == 0'
    same "$(cat "$(cgroup_of "$(field 3 pid)" cpu)/cpu.idle")" 1
    state queued 2 5
}

@test "at the bound on frozen jobs none is displaced, and past it none is cancelled" {
    configure agent frozen-max=1
    start_agent --slots 1
    submit_held --for alice
    started 1
    submit_held
    started 2
    submit_held --for bob
    context bob in
    state queued 3
    why 3 'As many jobs'
    release 2
    started 3
    context alice out
    context bob out
    eventually state frozen 1 3
}

@test "a job whose memory would pass the bound on frozen memory is not displaced" {
    configure agent frozen-memory-max=16M
    start_agent --slots 1
    need_host .memory
    submit_script --for alice <<'END'
held=$(head -c 32M /dev/zero | tr '\0' x)
echo 1 >starts
$WORKLOAD hold release.1
END
    started 1
    submit_held --for bob
    context bob in
    eventually why 2 'as much memory'
    state running 1
}

@test "what is learned outlasts a restart" {
    start_agent --slots 1 --policy adaptive
    nigh drain
    submit_held --for alice --kind slow
    nigh drain --off
    release 1
    nigh wait 1
    stop_agent TERM
    start_agent
    submit_held
    submit_held --for alice --kind slow
    submit_held --for alice --kind unknown
    [[ $(nigh why 3 --json | jq .details) != "$(nigh why 4 --json | jq .details)" ]]
}

@test "a trace has the windows, also after their jobs ended, and the simulator reads it" {
    start_agent
    submit --for alice --kind '=cmd' -- true
    submit_held --for bob
    submit -- true
    nigh wait 1 3
    context alice near
    context alice in
    context alice closed
    context bob closed
    nigh trace --json | holds '(.[0] | .submit == 0 and .near > 0 and .in >= .near and .closed >= .in)
        and (.[1] | .in == null and .closed > 0) and (.[2] | .user == "" and .closed == null)'
    nigh trace >day.csv
    not grep -E '(^|,)"?=' day.csv
    nigh sim day.csv --cpus 2 --policy fifo --json | holds '.jobs == 3 and .needed == 2 and .useful == 2'
    same "$(nigh trace --last 1ms | wc -l)" 1
}
