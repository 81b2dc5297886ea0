#!/usr/bin/env bats
# Placing the jobs of a batch by a plan.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# start_with POLICY: a drained agent, so that plans can be seen before anything runs.
start_with() {
    configure 'pool fast' slots=1 speed=2
    configure 'pool slow' slots=1 speed=1
    start_agent --policy "$1"
    nigh drain >/dev/null
}

# batch MINUTES...: a job of its own kind for each estimate.
batch() {
    local minutes
    for minutes; do
        echo "{\"argv\": [\"true\"], \"kind\": \"k$minutes\", \"estimate\": \"${minutes}m\"}"
    done | nigh submit --batch - >/dev/null
}

pools_are() {
    same "$(nigh list --json | jq -r 'sort_by(.id) | map(.pool // "-") | join(" ")')" "$*"
}

@test "Min-Min places a batch, and the plan outlasts a restart and is carried out" {
    start_with min-min
    batch 2 3 10
    pools_are fast fast fast
    batch 1 4
    pools_are fast fast fast slow slow
    batch 5
    pools_are fast fast fast slow slow -
    stop_agent KILL
    start_agent
    nigh why 4 | grep -F 'The min-min plan for its batch chose the pool slow.'
    nigh cancel 1 2 3 6 >/dev/null
    nigh drain --off >/dev/null
    eventually state 'done' 4 5
    same "$(field 4 pool) $(field 5 pool)" 'slow slow'
}

@test "the search finds the plan that Min-Min misses" {
    start_with best
    batch 2 3 10
    pools_are slow slow fast
    nigh why 1 | grep -F 'The best plan'
}

@test "the net places a batch around the backlog of a pinned job" {
    start_with ann
    submit --pool fast --estimate 10h -- true
    batch 2 3
    pools_are fast slow slow
    nigh why 2 | grep -F 'The ann plan'
    not grep -F 'plan for its batch' <(nigh why 1)
}
