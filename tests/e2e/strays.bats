#!/usr/bin/env bats
# A job is done only when all of its work is: its last process, its memory and its time.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "a process that outlives the main one finishes its work before the job is done" {
    start_agent
    submit -- bash -c 'seq 200000 > >(gzip -9 >out.gz)'
    submit --after 1 -- gzip -t out.gz
    nigh wait 1 2
    cmp <(gzip -d <out.gz) <(seq 200000)
    job 1 '.stray_processes == 0'
}

@test "a stray that writes slowly, or only computes, is waited for" {
    start_agent
    submit -- sh -c '(for i in 1 2 3 4 5; do sleep 1; echo $i; done) &'
    submit -- sh -c '($WORKLOAD burn 4500; echo computed) &'
    nigh wait 1 2
    same "$(nigh logs 1 | xargs) $(nigh logs 2)" '1 2 3 4 5 computed'
}

@test "idle strays get TERM and then KILL, and the record counts them" {
    configure agent stop-grace=1s
    start_agent
    submit_script --timeout 2s <<'END'
mkfifo silent
(trap 'echo told; exit' TERM; echo >ready; read -r line <>silent) &
(trap '' TERM; exec sleep 999) &
echo $! >deaf
END
    nigh wait 1
    job 1 '.state == "done" and .exit_code == 0 and .stray_processes == 2 and .run_s >= 3'
    logged 1 told
    process_ended "$(cat deaf)"
    nigh show 1 | grep -E '^Strays ended +2$'
}

@test "a stray that waits for the reader of nigh run is not idle" {
    start_agent
    nigh run -- bash -c 'seq 200000 | cat &' | {
        eventually job 1 '.run_s > 5 or .state == "done"'
        cmp - <(seq 200000)
    }
}

@test "a stop that finds only idle strays leaves the job done, once" {
    start_agent
    submit --for alice --preempt requeue -- sh -c 'echo 1 >>starts; sleep 999 & echo $$ >main'
    eventually test -s main
    eventually process_ended "$(cat main)"
    context alice out
    context alice in
    nigh wait 1
    starts_are 1
}

@test "frozen strays do not pass for idle" {
    start_agent
    submit -- sh -c '(until test -e go; do sleep 0.1; done; echo finished) & echo $$ >main'
    eventually test -s main
    eventually process_ended "$(cat main)"
    nigh pause 1
    eventually job 1 '.frozen_s > 4'
    touch go
    nigh resume 1
    nigh wait 1
    logged 1 finished
}

@test "strays that are busy at the timeout, or are cancelled, leave a job that is not done" {
    start_agent
    submit --timeout 1s -- sh -c '(while :; do echo busy; sleep 0.1; done) &'
    submit -- sh -c '(while :; do echo busy; sleep 0.1; done) & echo $$ >main'
    submit --after 1 -- true
    eventually test -s main
    eventually process_ended "$(cat main)"
    nigh cancel 2
    exits 1 nigh wait --all
    job 1 '.state == "failed" and (.reason | test("timed out.*left behind.*busy")) and .stray_processes > 0'
    state cancelled 2 3
}

@test "an interrupt of nigh run ends its busy strays" {
    start_agent
    background "$PROGRAMS/nigh" run -- sh -c '(while :; do echo >>busy; sleep 0.1; done) & echo $$ >main'
    eventually test -s main
    eventually process_ended "$(cat main)"
    kill -INT "$CHILD"
    child_exits 130
}

@test "the strays of --notify and --cleanup finish too" {
    start_agent
    submit --notify '(sleep 0.5; echo sent >notified) &' --cleanup '(sleep 0.5; echo swept >cleaned) &' -- true
    eventually job 1 '.cleanup_outcome.state == "done"'
    test -s cleaned
    eventually test -s notified
}

@test "a job fails if the kernel kills a part of it for memory, whatever its status" {
    start_agent
    need_host .memory
    submit --memory 30M -- sh -c 'tail /dev/zero | cat; echo went on'
    submit --after 1 -- touch ran
    exits 1 nigh wait 1
    exits 1 nigh wait 2
    job 1 '.state == "failed" and (.reason | test("out of memory"))'
    [ ! -e ran ]
    exits 137 nigh run --memory 30M -- sh -c 'tail /dev/zero; exit $?' 2>message
    grep 'out of memory' message
}

@test "a timeout counts from the exec, however long the start took" {
    start_agent --slots 4
    trace "$KEEPER" --trace=clone3 --inject=clone3:delay_enter=1500000
    printf '{"argv": ["true"], "timeout": "4s"}\n%.0s' 1 2 3 4 | nigh submit --batch -
    nigh wait --all
    untrace
}

@test "a job times out while the agent is stopped or away" {
    start_agent
    for signal in STOP KILL; do
        submit --timeout 2s -- sh -c 'echo $$ >main.$NIGH_JOB_ID; exec sleep 999'
        eventually test -s "main.$JOB"
        if [[ $signal == STOP ]]; then kill -STOP "$AGENT"; else stop_agent KILL; fi
        status=0
        eventually process_ended "$(cat "main.$JOB")" || status=$?
        if [[ $signal == STOP ]]; then kill -CONT "$AGENT"; else start_agent; fi
        same "$status" 0
        exits 143 nigh wait "$JOB"
        job "$JOB" '.state == "failed" and .reason == "timed out after 2s"'
    done
}

@test "a timeout that is raised or lifted after a restart takes effect" {
    start_agent
    submit_held --timeout "$((3 + SLOWNESS))s"
    started 1
    nigh pause 1
    stop_agent KILL
    start_agent
    nigh set 1 --unset timeout
    nigh resume 1
    eventually job 1 ".run_s > 3.5 + $SLOWNESS"
    release 1
    nigh wait 1
}

@test "a job that has exited, unknown to a stopped keeper, is neither requeued nor cancelled" {
    start_agent
    for stop in 'context set alice proximity=out' 'cancel 2'; do
        submit_held --for alice --preempt requeue
        started "$JOB"
        pid=$(field "$JOB" pid)
        kill -STOP "$KEEPER"
        release "$JOB"
        eventually process_ended "$pid"
        read -ra words <<<"$stop"
        nigh "${words[@]}"
        kill -CONT "$KEEPER"
        context alice in
        nigh wait "$JOB"
    done
    starts_are 1 2
}
