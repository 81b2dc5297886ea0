#!/usr/bin/env bats
# Ranges and lists of ids, and waits that end early.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "a range is the caller's jobs that are there and that the command can act on" {
    share_programs
    start_agent --group 61000
    nigh submit -- true
    nigh submit -- true
    nigh submit --hold -- true
    as_user 61001 61000 nigh submit --hold -- true
    nigh submit --hold -- true
    nigh wait 1-2
    nigh clean 2
    refused 'range 5-1 runs backwards' nigh cancel 5-1
    refused 'no unfinished job of yours is in 1-2' nigh cancel 1-2
    refused 'no job 2' nigh wait 1,2
    refused 'not a job id' nigh cancel 1-
    refused 'not a job id' nigh cancel ''
    refused 'show takes one job' nigh show 1-5
    refused "taken for a job's id" nigh service add 1-5 -- true
    nigh set 1-5 --priority 3
    job 5 '.priority == 3'
    nigh cancel 1-99999999999999999999999 --json | holds 'map(.id) == [3, 5]'
    state queued 4
    exits 1 nigh wait 0-9

    # An array counts whole, and the jobs of one call do not wait for each other.
    same "$(nigh submit --hold --array 1-3 -- true)" 6
    same "$(nigh submit --after-any 1-6 --each <(seq 2) -- echo | paste -sd ' ')" '10 11'
    job 11 '.after_any == [1, 3, 5, 7, 8, 9]'
    nigh submit --batch - <<<'{"argv": ["true"], "after": "1,9-999999999999"}
        {"argv": ["true"], "after": ["10-99"]}'
    job 12 '.after == [1, 9, 10, 11]'
    job 13 '.after == [10, 11]'
    refused 'runs backwards' nigh submit --after 9-7 -- true
    refused 'no job of yours is in 4-4' nigh submit --after 4-4 -- true
    nigh pause '6_[1,3],12-13' --json | holds 'map(.id) == [7, 9, 12, 13]'
    nigh cancel 6_2
    same "$(nigh wait --any 6)" 8
    nigh resume 6_3
    nigh wait 6_3
    nigh cancel 2-6 --json | holds 'map(.id) == [7]'
}

@test "wait gives up at its timeout, and --any at the first end" {
    start_agent --slots 1
    submit_held
    nigh submit --hold -- sh -c 'exit 7'
    exits 124 nigh wait --timeout 0 1 2>message
    grep 'has not ended' message
    exits 124 nigh wait --timeout 20ms --all 2>message
    grep '2 of 2 jobs' message
    exits 124 nigh wait --any --timeout 1ms
    refused 'not a time' nigh wait --timeout soon 1
    refused 'not both' nigh wait --any --all

    nigh pause 1
    background "$PROGRAMS/nigh" wait --any --needed --timeout 1h 1-2 >first
    eventually job 1 '.need_from != null'
    nigh resume 2
    child_exits 7
    same "$(<first)" 2
    job 1 '.need_from == null'
    exits 7 nigh wait --timeout 0 2
    { nigh wait --any --json 1 2 || true; } | holds '.id == 2 and .exit_code == 7'
    nigh cancel 1

    # With one slot, the inner jobs can only run on the slot of the job that waits.
    submit -- sh -c "$PROGRAMS/nigh submit --hold -- true; $PROGRAMS/nigh submit -- true
        $PROGRAMS/nigh wait --any 1000-2000 3-5"
    nigh wait "$JOB"
    same "$(nigh logs "$JOB" --tail 1)" 5
    nigh cancel 4
    refused 'no job to wait for' nigh wait --any
}
