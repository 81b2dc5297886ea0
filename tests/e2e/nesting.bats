#!/usr/bin/env bats
# Jobs that run other jobs, or wait for them.
# shellcheck disable=SC2016

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# The jobs find nigh in their PATH.
start_for_nesting() {
    PATH=$PROGRAMS:$PATH
    start_agent "$@"
}

# three_deep [OPTION...]: jobs 1 and 2 each run the next, and job 3 is held.
three_deep() {
    submit "$@" -- nigh run "$@" -- nigh run "$@" -- sh -c 'echo 3 >>starts; exec $WORKLOAD hold release.3'
    started 3
}

ends_well() {
    release 3
    nigh wait 1 2 3
}

@test "three jobs nest on one slot, which no other job gets meanwhile" {
    start_for_nesting --slots 1
    three_deep
    submit_held
    job 3 '.reason | test("slot of job 2")'
    nigh status --json | holds '.slots_used == 1'
    state queued 4
    ends_well
    started 4
}

@test "they nest under slots-max" {
    configure users 'slots-max = 1'
    start_for_nesting --slots 4
    three_deep
    nigh status --json | holds '.slots_used == 1'
    ends_well
}

@test "they nest under an account's cap" {
    start_for_nesting --slots 4
    nigh account set acme --running 1
    three_deep --account acme
    submit_held --account acme
    state queued 4
    ends_well
    started 4
}

@test "they nest in a pool, and from a cgroup of the job's own" {
    configure 'pool small' 'slots = 1'
    DEFAULT_OPTIONS=(--policy context)
    start_for_nesting
    submit_script --pool small --delegate <<'END'
mkdir "$NIGH_SUBTREE/2.1" && echo 0 >"$NIGH_SUBTREE/2.1/cgroup.procs" && nigh run -- true
END
    nigh wait 1
    state "done" 2
}

@test "wait and logs -f lend the slot too, whatever the environment says" {
    start_for_nesting --slots 1
    submit_script <<'END'
unset NIGH_JOB_ID NIGH_CGROUP
nigh wait "$(nigh submit --after "$(nigh submit -- true)" -- true)" && nigh logs -f "$(nigh submit -- echo inner)"
END
    nigh wait 1
    logged 1 inner
}

@test "a command outside a job borrows nothing by naming one" {
    start_for_nesting --slots 1
    submit_held
    started 1
    NIGH_JOB_ID=1 NIGH_CGROUP=$(field 1 cgroup) background nigh run -- true
    eventually job 2 '.state == "queued" and .reason == "waiting for a slot"'
}

@test "a slot is lent once, however many calls are open" {
    start_for_nesting --slots 1
    submit_script <<'END'
for _ in 1 2 3; do nigh run -- sh -c 'mkdir alone && sleep 0.1 && rmdir alone' & done
wait
END
    nigh wait 1
    nigh wait 2 3 4
}

@test "the inner job has the outer one's need" {
    start_for_nesting --slots 1
    context ann in
    submit --for ann -- nigh run --for ben -- "$WORKLOAD" hold release.2
    eventually job 2 '.state == "running" and .need == "in" and (.need_from | test("job 1"))'
    context ann near
    job 2 '.need == "near"'
    nigh cancel 1
    eventually job 2 '.state == "cancelled" or .state == "failed"'
}

@test "callers run beside an inner job that has a slot of its own, and read its output" {
    configure agent 'idle-patience = none'
    start_for_nesting --slots 1 --policy adaptive
    echo '$WORKLOAD hold release.3; seq 100000' >inner
    submit --for ann -- sh -c 'nigh run --for ann -- sh -c "nigh run -- sh inner | cat" | wc -l'
    eventually state running 3
    context ann out
    eventually state frozen 1 2
    job 3 '.reason == "has a slot"'
    context ann distant
    eventually job 1 '.state == "running" and .reason == "waiting for job 2"'
    nigh status --json | holds '.slots_used == 1'
    ends_well
    logged 1 100000
}

@test "wait --all in a job leaves out that job and those that wait for it" {
    start_for_nesting --slots 1
    submit -- sh -c '$WORKLOAD hold release.1; nigh run -- nigh wait --all --json'
    submit --after 1 -- false
    submit -- true
    release 1
    nigh wait 1
    nigh logs 1 | holds 'map(.id) == [3]'
    exits 1 nigh wait --all 2>err
    grep 'job 2' err
}

@test "so does a wait with selectors" {
    start_for_nesting --slots 1
    submit --for ann -- sh -c '$WORKLOAD hold release.1; nigh wait --for ann --json'
    submit --for ann --after 1 -- false
    submit --for ann --after-any "$(nigh submit -- true)" -- true
    release 1
    nigh wait 1
    nigh logs 1 | holds 'map(.id) == [4]'
}

@test "a job may wait for one whose output it reads" {
    start_for_nesting --slots 1
    nigh run -- sh -c 'echo $NIGH_JOB_ID; $WORKLOAD hold release.writer' | nigh run -- cat |
        nigh run -- sh -c 'read -r id; nigh wait "$id" &
            until nigh why "$NIGH_JOB_ID" | grep -q "waiting for job $id" || ! kill -0 $!; do sleep 0.03; done
            touch release.writer; wait $!'
}

@test "jobs that all wait --all do not hang each other" {
    for slots in 1 3; do
        start_for_nesting --slots "$slots"
        printf '%s\n' 1 2 3 | nigh submit --each - -- sh -c 'nigh wait --all' sh
        nigh wait --all
        end_agent
    done
}

@test "a wait for the job itself, or for one that waits for it, is refused" {
    start_for_nesting
    refused 'job 1 cannot wait for itself' nigh run -- nigh wait 1
    exits 1 nigh run -- nigh run -- nigh wait 2 2>err
    grep 'job 3 cannot wait for job 2, which cannot end before it does' err
    refused 'job 4 cannot wait for job 5' nigh run -- sh -c 'nigh wait "$(nigh submit --after-any 4 -- true)"'
    refused 'job 6 cannot wait for job 7' nigh run -- nigh run --after 6 -- true
    nigh list --json | holds 'map(.id) == [1, 2, 3, 4, 5, 6]'
}

@test "a job that could start only once those around it have ended is refused" {
    configure resources gpu=2
    configure users 'memory-max = 300M' 'memory-default = 50M'
    start_for_nesting
    gpu=(nigh run --resource gpu=1 --)
    "${gpu[@]}" "${gpu[@]}" true
    refused 'more gpu than it and the jobs around it leave' "${gpu[@]}" "${gpu[@]}" "${gpu[@]}" true
    nigh run --memory 200M -- nigh run --memory 100M -- true
    refused 'more --memory than it leaves' nigh run --memory 200M -- nigh run --memory 101M -- true
}

@test "a job may follow its own log" {
    start_for_nesting
    submit -- sh -c 'echo first; nigh logs -f 1 >copy & until grep -q first copy; do sleep 0.02; done; kill $!'
    nigh wait 1
}

@test "jobs nest 32 deep, and no deeper" {
    start_for_nesting --slots 1
    printf '%s\n' '#!/bin/sh' 'echo $NIGH_JOB_ID >deepest; exec nigh run -- ./again' >again
    chmod +x again
    refused 'nested only 32 deep' nigh run -- ./again
    same "$(cat deepest)" 32
}

@test "loans outlast a restart, so that a job which may not be frozen keeps its attempt" {
    start_for_nesting --slots 1
    submit_script <<'END'
nigh run -- sh -c 'nigh wait "$(nigh submit --preempt requeue -- "$WORKLOAD" hold release.3)"'
END
    eventually state running 3
    stop_agent KILL
    start_agent
    ends_well
    job 3 '.attempt == 1'
}

@test "a job that waits for a workflow lends its slot to each of the tasks" {
    start_for_nesting --slots 1
    jq -n '{stages: [range(2) | {argv: ["true", "{}"], size: 1, foreach: ["a"]}]}' >flow.json
    submit -- sh -c 'nigh workflow wait "$(nigh workflow submit --budget 1000 flow.json)"'
    nigh wait 1
    nigh list --json | holds 'map(.state) == ["done", "done", "done"]'
}
