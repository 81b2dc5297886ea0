#!/usr/bin/env bats
# Calls that are accepted in slices. tests/unit/agent/test_acceptance.c stops them at each step.

# shellcheck source=store.bash
source "$BATS_TEST_DIRNAME/store.bash"

rows() {
    rows_of jobs
}

has_rows() {
    (($(rows) > 0))
}

has_all_or_none() {
    local queued
    queued=$(nigh list --ids --state queued | wc -l)
    [[ $queued == 0 || $queued == 20000 ]] && (($(rows) == queued))
}

@test "a backup and a kill during the submission of a large array keep all of it or none" {
    start_agent
    background "$PROGRAMS/nigh" submit --array 1-20000 --hold -- true
    eventually has_rows
    nigh backup saved
    stop_agent KILL
    start_agent
    eventually has_all_or_none
    end_agent
    nighd --restore saved
    start_agent
    has_all_or_none
}

@test "a large batch gets consecutive ids and runs in its order, and a wrong last line refuses it" {
    start_agent --slots 1
    seq 1500 | sed 's/.*/{"argv": ["true"], "key": "k&", "after": ["gate"]}/' >lines
    echo '{"argv": ["sleep", "999"], "name": "gate"}' >>lines
    refused 'line 1502: cpus' nigh submit --batch <(cat lines - <<<'{"argv": ["true"], "cpus": 2}')
    same "$(nigh list --ids)" ''
    nigh submit --batch lines >ids
    gate=$(tail -1 ids)
    same "$(head -1500 ids | xargs)" "$(seq $((gate + 1)) $((gate + 1500)) | xargs)"
    eventually state running "$gate"
    same "$(nigh submit --key k1500 -- true)" $((gate + 1500))
    job $((gate + 1500)) '.state == "queued"'
}
