#!/usr/bin/env bats
# A long queue.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# What the agent reads and writes, in bytes, which unlike time does not depend on the host's load.
agent_traffic() {
    awk '/^[rw]char/ { sum += $2 } END { printf "%.0f\n", sum }' "/proc/$AGENT/io"
}

# The least of several, since the store now and then writes out what it has gathered.
cost_of_submit() {
    local before
    for _ in 1 2 3 4 5; do
        before=$(agent_traffic)
        submit -- true
        echo $(($(agent_traffic) - before))
    done | sort -n | head -n 1
}

@test "the 100,000th submit takes no more reading and writing than the first" {
    start_agent --slots 1
    submit_held
    first=$(cost_of_submit)
    yes '{"argv": ["true"]}' | head -n 99993 >jobs.jsonl
    same "$(PATIENCE=$((PATIENCE * 4)) nigh submit --batch jobs.jsonl | tail -n 1)" 99999
    last=$(cost_of_submit)
    ((last <= 2 * first))
    nigh status --json | holds '.jobs.queued == 100003'
}
