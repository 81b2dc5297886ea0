#!/usr/bin/env bats
# Arrays, the kinds of dependency, and batch lines that name each other.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

ids_are() {
    same "$(nigh list --ids "${@:2}" | paste -sd ' ')" "$1"
}

@test "an array is one thing to list, cap, pause, wait for and cancel, also after a restart" {
    start_agent --slots 4
    submit_held --array '7-9,0,3%2' --key sweep --name sweep
    same "$JOB" 1
    started 2 && started 3
    job 1 '.state == "running" and .array_index == null and .tasks.indices == "0,3,7-9" and
        .tasks.running == 2 and .tasks.queued == 3 and .tasks.running_max == 2'
    job 1_7 '.id == 4 and .array == 1 and .array_index == 7 and .reason == "its array may run only 2 tasks"'
    nigh list | tail -n +2 | grep -Ex ' *1 +running +3 queued, 2 running .*'
    same "$(nigh list --name sweep | wc -l) $(nigh list --tasks | wc -l)" '2 6'
    nigh list --json | holds 'map(.array_index) == [0, 3, 7, 8, 9]'
    nigh status --json | holds '.jobs.queued == 3 and .jobs.running == 2'
    nigh why 1 | grep -F 'first queued task is 1_7: its array may run only 2 tasks'

    nigh pause 1_0
    nigh set 1 --array %3 --priority 4
    started 4
    stop_agent KILL
    start_agent
    submit --array 1-50 --key sweep -- true
    same "$JOB" 1
    job 1 '.reason == "2 queued, 2 running, 1 frozen" and .priority == 4'

    release 3
    started 5
    nigh pause 1 --json | holds 'map([.id, .state]) == [[1, "frozen"]]'
    nigh resume 1
    nigh cancel '1_[8-9]'
    release 2 4
    exits 143 nigh wait 5
    exits 143 nigh wait 1 --json >ended
    holds 'map(.state) == ["done", "done", "done", "cancelled", "cancelled"]' ended
    state cancelled 1
    nigh cancel 1
    refused 'already ended' nigh pause 1
    same "$(nigh clean 1)" 'Forgot 5 jobs.'
    refused 'no job 1' nigh show 1
}

@test "an array's failure outlasts its tasks and the agent, and a rerun repeats only what failed" {
    start_agent --slots 2
    submit_script --array 1-3 <<'END'
echo "$NIGH_ARRAY_ID $NIGH_ARRAY_INDEX" >>ran
[ "$NIGH_ARRAY_INDEX" != 2 ] || [ -e mended ]
END
    submit --array 1-3 --after-each 1 -- true
    submit --after 1 -- true
    submit --after-failure 1 -- true
    submit --after-failure 1_1 -- true
    exits 1 nigh wait 1 5 9 10 11
    ids_are '2 4 6 8 10' --state 'done'
    job 11 '.state == "cancelled" and (.reason | test("only if job 2 failed, and that succeeded"))'
    nigh trace --json | holds '.[-3:] | map([.after, .after_any]) == [[[2, 3, 4], []], [[], [2, 3, 4]], [[], [2]]]'
    refused 'only if job 2 fails' nigh rerun 11
    refused 'job 1, which is not done' nigh rerun 9

    touch mended
    same "$(nigh rerun 1 5 9 | paste -sd ' ')" '12 14 16'
    nigh wait 12 14 16
    job 14_2 '.after == [13]'
    same "$(sort ran | paste -sd ,)" '1 1,1 2,1 3,12 2'

    submit_held --array 1-2
    submit --after 17 -- true
    started 18
    nigh cancel 17_1
    exits 143 nigh wait 17_1
    nigh clean 17_1 1_2
    stop_agent KILL
    start_agent
    release 19
    exits 1 nigh wait 20
    exits 1 nigh wait 17
    job 1 '.state == "failed" and .tasks.failed == 1 and .tasks.done == 2'
    submit --after 1 -- true
    state cancelled "$JOB"
    refused 'forgotten' nigh rerun 1
    refused 'task 1_2 has been forgotten' nigh submit --array 1-3 --after-each 1 -- true
}

@test "a task lends its place to the task that it waits for, and its jobs are not tasks" {
    start_agent --slots 1
    submit_script --array 1-2%1 <<END
[ \$NIGH_ARRAY_INDEX = 2 ] && exit
'$NIGH_PROGRAMS/nigh' wait 1 2>refusal
'$NIGH_PROGRAMS/nigh' wait 1_2 && '$NIGH_PROGRAMS/nigh' run -- env >environment
END
    nigh wait 1
    grep -F 'cannot wait for itself' refusal
    grep -q NIGH_JOB_ID environment
    not grep NIGH_ARRAY environment
}

@test "lines name each other in any order, and a job can wait for another's start" {
    start_agent --slots 2
    nigh drain >/dev/null
    cat >batch.jsonl <<'END'
{"argv": ["true"], "name": "link it", "after": ["cc"], "key": "link"}
{"argv": ["true"], "after": "link it", "after-failure": ["sweep"]}

{"argv": ["true"], "name": "cc", "key": "a"}
{"argv": ["true"], "name": "cc", "key": "b"}
{"argv": ["false"], "name": "sweep", "array": "1-2", "key": "c"}
END
    same "$(nigh submit --batch batch.jsonl | paste -sd ' ')" '3 7 1 2 4'
    same "$(nigh submit --batch batch.jsonl | paste -sd ' ')" '3 8 1 2 4'
    job 3 '.after == [1, 2]'
    job 8 '.after == [3] and .after_failure == [4]'
    nigh why 8 | grep -F 'Array 4 must end without success first'
    nigh drain --off >/dev/null
    nigh wait 7 8

    submit_held --hold
    submit --after-start 9 -- true
    job 10 '.reason == "waiting for 1 earlier job"'
    nigh resume 9
    nigh wait 10
    state running 9
    release 9
}

@test "a bad array or name gets its cause, and queues nothing" {
    configure users jobs-max=100
    start_agent
    refused 'runs backwards' nigh submit --array 9-1 -- true
    refused 'indices before the cap' nigh submit --array %4 -- true
    refused 'it has 101 tasks' nigh submit --array 0-100 -- true
    refused 'only for an array' nigh submit --after-each 1 -- true
    refused 'overwrite each other' nigh submit --array 1-2 --output same -- true
    refused 'one job' nigh run --array 1-2 -- true
    refused 'not for a template' nigh template add t --array 1-2 -- true
    refused 'for a service' nigh service add s --array 1-2 -- true

    lines() {
        printf '{"argv": ["true"], %s}\n' "$@" | nigh submit --batch -
    }
    refused 'line 2: after: "a" is line 1, which itself comes after' \
        lines '"name": "a", "after": "b"' '"name": "b", "after": "a"'
    refused 'line 2: after-any: "c" is not a job id, and no line' lines '"array": "1-9"' '"after-any": "c"'
    refused 'line 2: after: "1" could be a job or the name of line 1' lines '"name": "1"' '"after": "1"'
    refused 'line 2: after-each: array [0-9]+ has no task 3' \
        lines '"name": "a", "array": "1-2"' '"array": "1-3", "after-each": "a"'
    refused 'line 3: after: lines 1 and 2 spell' lines '"name": "a"' '"name": "A "' '"after": "a"'
    refused 'set by nigh itself' lines '"array-id": 1'
    ids_are ''
    submit --array 1-2 --hold -- true
    refused 'indices cannot change' nigh set "$JOB" --array 1-3
    refused 'not an array' nigh set "${JOB}_1" --array %3
    refused 'no task' nigh show "${JOB}_3"
}

@test "an array is as hidden from other users as a job, and outlasts most of its history" {
    configure users history=2
    share_programs
    start_agent --group 61000 --slots 1
    submit_script --array 1-4 <<'END'
[ "$NIGH_ARRAY_INDEX" != 1 ]
END
    exits 1 nigh wait 1
    ids_are '4 5'
    job 1 '.state == "failed" and .tasks.done == 3'
    exits 1 nigh wait 1
    for words in 'show 1' 'why 1' 'wait 1' 'cancel 1' 'clean 1' 'rerun 1' 'show 1_4' 'list --array 1' \
        'set 1 --array %2' 'submit --after 1 true' 'submit --after 1_4 true' 'submit --array 4 --after-each 1 true'; do
        # shellcheck disable=SC2086
        refused ' of yours' as_user 61001 61000 nigh $words
    done
}

@test "a person's wait for a large array reaches its last task, and lets go of its first" {
    start_agent --slots 1
    submit --array 1-9000 --hold -- true
    background "$PROGRAMS/nigh" wait --needed 1
    eventually job 1_9000 '.need == "in"'
    job 1_1 '.need == "in"'
    kill "$CHILD"
    eventually job 1_1 '.need == "near"'
    job 1_9000 '.need == "near"'
}
