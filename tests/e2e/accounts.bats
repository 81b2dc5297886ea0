#!/usr/bin/env bats

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

@test "a job starts within the next three, though another account has 200 queued on the one slot" {
    start_agent --slots 1 --policy adaptive
    submit_held --account large
    started 1
    for _ in {1..200}; do
        echo '{"argv": ["sh", "-c", "echo large >>starts"], "account": "large"}'
    done | nigh submit --batch - >/dev/null
    submit --account small -- sh -c 'echo small >>starts'
    release 1
    nigh wait "$JOB"
    head -n 4 starts | grep -x small
}

@test "an account's cap holds across a restart, and raising it starts what waited" {
    start_agent --slots 3
    nigh account set acme --weight 3 --running 1
    submit_held --account acme
    submit_held --account acme
    submit_held
    started 3
    stop_agent KILL
    start_agent
    state queued 2
    nigh why 2 | grep 'account may run only 1 job'
    nigh account list --json | holds 'map([.name, .weight, .running_max, .running, .queued]) ==
        [["acme", 3, 1, 1, 1]]'
    nigh account set acme --running 2
    started 2
    nigh account list | grep -E 'acme +3'
}

@test "bills and metrics go by account, whatever it is called" {
    start_agent
    name='a "b" \c'
    nigh run --account "$name" -- "$WORKLOAD" burn 0.05
    submit_held --account "$name"
    nigh bill --by account --json >bill.json
    same "$(jq -r '.rows[0].account' bill.json)" "$name"
    holds ".rows[0].cpu_s == $(field 1 usage.cpu_s)" bill.json
    start_gateway
    TOKEN=$(nigh token create scraper --scope metrics) http 200 GET /metrics
    promtool check metrics <body
    grep -F 'nigh_account_jobs{account="a \"b\" \\c",state="running"} 1' body
    grep -F 'nigh_account_cpu_seconds_total{account="a \"b\" \\c"}' body
}

@test "an account is its user's own" {
    share_programs
    start_agent
    nigh account set acme --running 1
    as_user 5001 "${GROUPS[0]}" nigh account list --json | holds '. == []'
    as_user 5001 "${GROUPS[0]}" nigh account set acme --running 7
    nigh account list --json | holds 'map([.uid, .running_max]) == [[0, 1], [5001, 7]]'
}

@test "bad terms are refused" {
    start_agent
    refused weight nigh account set acme --weight 0
    refused running nigh account set acme --running many
    refused name nigh account set '' --weight 2
}
