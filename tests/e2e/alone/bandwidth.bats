#!/usr/bin/env bats
# A pool's bandwidth, measured with no other test beside it.

# shellcheck source=../harness.bash
source "$BATS_TEST_DIRNAME/../harness.bash"

@test "TCP on loopback comes within 15% of the bandwidth that a pool's jobs share" {
    start_agent
    need_host '.usage_source == "ebpf"'
    stop_agent KILL
    configure 'pool thin' slots=2 bandwidth=8M
    start_agent
    submit -- "$WORKLOAD" send 12
    submit -- "$WORKLOAD" send 12
    nigh wait 1 2
    nigh list --json | holds '24 / (map(.run_s) | max) / 8 | . > 0.85 and . < 1.15'
    job 1 '.usage.net_tx_bytes / 1048576 | . >= 12 and . < 13'
}
