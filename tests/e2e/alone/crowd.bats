#!/usr/bin/env bats
# Many jobs that start at once.

# shellcheck source=../harness.bash
source "$BATS_TEST_DIRNAME/../harness.bash"

@test "short jobs do not time out for having started in a crowd" {
    # An emulated guest takes minutes over a thousand.
    count=${NIGH_TEST_CROWD:-1000}
    start_agent --slots "$count"
    yes '{"argv": ["sleep", ".1"], "timeout": "1s"}' | head -n "$count" >jobs.jsonl
    nigh submit --batch jobs.jsonl >/dev/null
    nigh wait --all
}
