#!/usr/bin/env bats
# The agent's limits that take long to reach.

# shellcheck source=rows.bash
source "$BATS_TEST_DIRNAME/rows.bash"

start_idle_agent() {
    start_capped_agent --slots 2
    nigh drain
}

queue() {
    series "$1" '{"argv": ["true"]}' '\n' | batch
}

# costing WHAT COMMAND...: notes how long it took, and the most that the agent has held so far.
costing() {
    local start=${EPOCHREALTIME/./}
    "${@:2}" || return
    echo "# $1: $(((${EPOCHREALTIME/./} - start) / 1000)) ms, $(grep VmHWM "/proc/$AGENT/status")" >&3
}

# submit_raw: sends the files jobs.jsonl and origin as they are.
submit_raw() {
    [[ -e origin ]] || echo '{}' >origin
    costing "$(stat -c %s jobs.jsonl) + $(stat -c %s origin) bytes" method Submit @jobs.jsonl @origin
}

try_jobs() { queue "$1"; }
try_raw_jobs() { series "$1" '{"argv": ["true"]}' '\n' >jobs.jsonl && submit_raw; }
try_waited() { echo "{\"ids\": [$(series "$1" 1)]}" >request && method Wait @request; }
try_changed() { echo "{\"ids\": [$(series "$1" %d)], \"states\": [\"lost\"]}" >request && method Clean @request; }
try_after() { echo "{\"argv\": [\"true\"], \"after\": [$(series "$1" %d)]}" >jobs.jsonl && submit_raw; }

@test "a batch's jobs, as the agent counts them" {
    configure users jobs-max=1000000
    start_idle_agent
    rows <<<'raw_jobs 250000 3000000 250000 jobs'
}

@test "a batch's jobs, as the command counts them" {
    start_idle_agent
    rows <<<'jobs 250000 5000000 250000 jobs'
}

@test "lists of ids" {
    start_idle_agent
    queue 100001 >/dev/null
    nigh cancel 1
    rows <<'END'
after    100000  290000  100000 jobs
changed  500     290000  500 ids
waited   250000  290000  250000 ids
END
}

try_dependencies() {
    awk -v left="$1" -v ids="$(series 1000 %d)" 'BEGIN {
        for (; left >= 1000; left -= 1000) print "{\"argv\": [\"true\"], \"after\": [" ids "]}"
        for (; left > 0; left--) print "{\"argv\": [\"true\"], \"after\": [1]}"
    }' >jobs.jsonl && submit_raw
}

@test "a user's dependencies" {
    start_idle_agent
    queue 1000 >/dev/null
    rows <<<'dependencies 2000000 10000000 2000000 earlier jobs'
}

try_job_bytes() { padded "$1" '{"argv":["true","' '"]}' >jobs.jsonl && submit_raw; }
try_origin_bytes() { echo '{"argv": ["true"]}' >jobs.jsonl && padded "$1" '{"environment":["A=' '"]}' >origin && submit_raw; }
try_values() { echo "{\"argv\": [\"true\", $(series $(($1 - 2)) '""')]}" >jobs.jsonl && submit_raw; }
try_batch_bytes() {
    series 240000 "$(padded 255 '{"argv":["true","' '"]}')" '\n' >jobs.jsonl
    letters $(($1 - 240000 * 256)) '\n' >>jobs.jsonl
    submit_raw
}

@test "the largest job" {
    start_idle_agent
    rows <<'END'
values     300000  2500000  300000 values
job_bytes  8*MIB   59*MIB   larger than 8M
END
    capped nigh list --json >listed
    holds 'length == 2' listed
}

@test "the largest batch, with the largest environment" {
    start_idle_agent
    rows <<'END'
origin_bytes  16*MIB  79*MIB  16 MiB of environment
batch_bytes   60*MIB  63*MIB  60 MiB of jobs
END
}

# The calls past the limit are refused, and those before it are not.
counted() {
    python3 "$CHECKOUT/tests/e2e/rude.py" frames "${@:3}" --calls $(($1 + 100)) >report
    holds ".refusals | to_entries | map([(.key | test(\"$2\")), .value]) == [[true, 100]]" report
}

@test "what a user may have" {
    start_idle_agent
    counted 100 '100 templates' AddTemplate '{"name": "t{n}", "job": {"argv": ["true"]}, "origin": {}}'
    counted 16 '16 triggers on' AddTrigger '{"name": "c{n}", "template": "t0", "calendar": "'"$T"'/a.ics:a"}'
    counted 84 '100 triggers' AddTrigger '{"name": "t{n}", "template": "t0", "on": "place=a"}'
    counted 100 '100 tokens' CreateToken '{"name": "t{n}", "scopes": ["read"]}'
    counted 16 '16 unfinished' SubmitWorkflow "{\"workflow\": $(stages 1 1), \"budget\": 9999, \"origin\": {}}"
}

@test "accounts" {
    # Each is a commit of its own.
    mkdir state
    AGENT_PREFIX=(unshare --mount sh -c 'mount -t tmpfs -o mode=700 quick state && exec "$@"' sh
        prlimit --as=$((CAP_MIB * MIB)))
    start_agent
    counted 100000 '100000 accounts' SetAccount '{"name": "a{n}", "weight": 2}'
    capped nigh account list >/dev/null
}

run_workflow() { cat >flow.json && capped nigh workflow submit flow.json --deadline 100d; }
try_stages() { stages "$1" 1 | run_workflow; }
try_tasks() { stages 1 "$1" | run_workflow; }

@test "workflows that run" {
    start_idle_agent
    rows <<'END'
stages  50    1000   50 stages
tasks   1000  10000  1000 tasks
END
}

# Beside a short name, "true" and the JSON around them.
try_template_kib() { capped nigh template add a -- true "$(letters $(($1 * KIB)))"; }

@test "templates" {
    start_idle_agent
    rows <<'END'
template_kib  63  120   larger than 64K
END
}

@test "connections" {
    start_idle_agent
    python3 "$CHECKOUT/tests/e2e/rude.py" frames Status '{}' --connections 900 >report
    holds '.open == 512 and (.refusals | keys | length == 1 and (first | test("512 connections")))' report
}
