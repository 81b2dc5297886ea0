#!/usr/bin/env bats
# Changes to more jobs than one commit writes.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

rows_with() {
    /usr/bin/python3 -c 'import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone())' \
        "$T/state/nigh.db" "SELECT count(*) FROM jobs WHERE $1"
}

@test "a whole array is set, paused, closed and cleaned, and each reply means that every row has it" {
    start_agent --slots 1
    submit_held --preempt never
    eventually state running 1
    same "$(nigh submit --array 1-1200 --for bulk -- touch ran)" 2

    refused 'job 4' nigh set 2 --output same.log
    same "$(rows_with "spec LIKE '%same.log%'")" 0
    nigh set 2 --priority 3
    same "$(rows_with "spec ->> 'priority' = 3")" 1200
    nigh pause 2
    same "$(rows_with paused)" 1200
    nigh resume 2
    context bulk in
    same "$(rows_with 'in_at AND NOT paused')" 1200

    context bulk closed
    same "$(rows_with 'state = 5 AND closed_at')" 1200
    nigh status --json | holds '.results | .requests == 1 and .served == 0 and .needed == 1200'
    nigh clean 2
    same "$(rows_with true)" 1
    [[ ! -e ran ]]
}

@test "a shutdown stores the end of every queued job" {
    start_agent
    nigh drain
    nigh submit --array 1-1200 -- true
    end_agent
    same "$(rows_with 'state = 5')" 1200
}
