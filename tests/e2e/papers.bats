#!/usr/bin/env bats
# The papers' policies, as the kernel's files show them.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

weight_of() {
    kernel_weight "$(field "$1" pid)"
}

weight_is() {
    same "$(weight_of "$1")" "$2"
}

weight_below() {
    (($(weight_of "$1") < $2))
}

why_has() {
    nigh why "$1" --json | grep -E -- "$2" >/dev/null
}

# only_thawed CGROUP OTHER
only_thawed() {
    same "$(sed -n 's/^frozen //p' "$1/cgroup.events" "$2/cgroup.events" | paste -sd ' ')" '0 1'
}

@test "under combined, jobs take turns, proximity freezes and kills, and waiting raises a weight" {
    start_agent --slots 1 --policy combined
    need_host .weights
    context alice in
    context bob in
    submit_held --for alice
    submit_held --for bob
    submit_held --for carol --kind patient --estimate 2min
    started 1
    started 2
    alice=$(field 1 cgroup) bob=$(field 2 cgroup) pid=$(field 1 pid)
    for _ in 1 2; do
        eventually only_thawed "$alice" "$bob"
        eventually only_thawed "$bob" "$alice"
    done
    state queued 3

    context alice out
    eventually only_thawed "$bob" "$alice"
    job 1 '.state == "frozen" and (.reason | test("out"))'
    context alice closed
    eventually process_ended "$pid"
    eventually test ! -e "$alice"
    eventually state cancelled 1

    context carol in
    release 2
    nigh wait 2
    started 3
    context carol out
    submit_held --for bob --kind prompt --estimate 2min
    started 4
    weight_is 4 1000
    context bob out
    context carol in
    (($(weight_of 3) > 1000))
}

@test "under hrrn a short job passes a long one, at a weight that falls once it outruns its estimate" {
    start_agent --slots 1 --policy hrrn
    need_host .weights
    submit_held --kind first --estimate 1000h
    submit_held --kind long --estimate 1000h
    submit_held --kind short --estimate 1s
    started 1
    weight_is 1 100
    eventually why_has 3 'response ratio of ([2-9]|[0-9]{2,})\.'
    release 1
    started 3
    raised=$(weight_of 3)
    ((raised > 100))
    eventually weight_below 3 "$raised"
    release 3
    started 2
    weight_is 2 100
    starts_are 1 3 2
}

@test "under fair a user's jobs divide one weight, by size and priority" {
    share_programs
    start_agent --slots 11 --policy fair --group 4000
    need_host .weights
    submit_held --cpus 3
    started 1
    weight_is 1 1000
    submit_held --cpus 7 --priority 1
    as_user 4001 4000 nigh submit -- "$WORKLOAD" hold release.3
    started 2
    eventually weight_is 3 1000
    weight_is 1 250
    weight_is 2 750
    release 2
    eventually weight_is 1 1000
}

@test "jobs that are taking turns pass through every policy, and each runs once to its end" {
    start_agent --slots 2 --policy token-unit
    for _ in 1 2 3 4 5; do submit_held --for alice; done
    for id in 1 2 3 4 5; do started "$id"; done
    for policy in $(nigh policy list --json | jq -r '.[].name'); do
        for next in "$policy" token-unit; do
            nigh policy use "$next"
            nigh status --json |
                holds ".policy == \"$next\" and .slots_used == 2 and .jobs.running + .jobs.frozen == 5"
        done
    done
    nigh policy use fifo
    release 1 2 3 4 5
    nigh wait --all
    state 'done' 1 2 3 4 5
    same "$(sort starts | paste -sd ' ')" '1 2 3 4 5'
}
