#!/usr/bin/env bats
# The token schedule's shares of a real CPU. This runs with no other test beside it.

# shellcheck source=../harness.bash
source "$BATS_TEST_DIRNAME/../harness.bash"

# used CGROUP...: their CPU times, as JSON. One process reads them all, so that they are of one moment.
used() {
    awk '$1 == "usage_usec" { print $2 }' "${@/%//cpu.stat}" | jq -sc .
}

@test "on one slot five busy jobs under token-unit get CPU as 60:30:20:15:12" {
    start_agent --slots 1 --policy token-unit
    nigh drain
    for _ in 1 2 3 4 5; do submit -- "$WORKLOAD" burn 999000; done
    nigh drain --off
    eventually job 5 '.cgroup != null'
    cgroups=()
    for id in 1 2 3 4 5; do cgroups+=("$(field "$id" cgroup)"); done

    before=$(used "${cgroups[@]}")
    eventually cpu_reaches "${cgroups[0]}" $(($(jq '.[0]' <<<"$before") + 3000000))
    used "${cgroups[@]}" | jq -c "[., $before] | transpose | map(.[0] - .[1]) | add as \$all | map(100 * . / \$all)" |
        tee percentages
    holds '[., [60, 30, 20, 15, 12]] | transpose | all(.[0] - 100 * .[1] / 137 | fabs <= 4)' percentages
}
