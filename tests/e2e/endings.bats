#!/usr/bin/env bats
# The ways in which a job ends.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "cancel ends every process, those that left the session too, before the state says so" {
    start_agent
    submit -- sh -c 'setsid sleep 999 & echo $! >escaped; sleep 999'
    eventually test -s escaped
    pid=$(field 1 pid) cgroup=$(field 1 cgroup)
    nigh cancel 1
    eventually state cancelled 1
    process_ended "$pid"
    process_ended "$(cat escaped)"
    [ ! -e "$cgroup" ]
}

@test "a frozen job is thawed to handle TERM, and killed only after the grace time" {
    configure agent stop-grace=2s
    start_agent
    submit_script <<'END'
trap 'echo handled' TERM
echo trapping
while :; do sleep 0.1; done
END
    eventually logged 1 trapping
    nigh pause 1
    eventually frozen_is 1 1
    asked=${EPOCHREALTIME/[.,]/}
    nigh cancel 1
    exits 137 nigh wait 1
    ((${EPOCHREALTIME/[.,]/} - asked >= 2000000))
    logged 1 handled
    job 1 '.state == "cancelled" and .signal == 9'
}

@test "a frozen job that is killed from outside fails with signal 9 and frees its slot" {
    start_agent --slots 1
    submit_held
    started 1
    nigh pause 1
    kill -KILL "$(field 1 pid)"
    eventually job 1 '.state == "failed" and .signal == 9 and .exit_code == null'
    nigh status --json | holds '.slots_used == 0'
    nigh run -- true
}

@test "the retry of a job that was killed while frozen gets a fresh cgroup" {
    start_agent
    submit_held --for alice --retries 1 --retry-delay 0
    started 1
    context alice in
    context alice out
    first=$(field 1 cgroup)
    kill -KILL "$(field 1 pid)"
    eventually test ! -e "$first"
    context alice in
    eventually starts_are 1 1
    job 1 ".attempt == 2 and .cgroup != \"$first\""
    release 1
    nigh wait 1
}

@test "running out of memory, a KILL and exit status 137 have three different reasons" {
    start_agent
    need_host .memory
    submit --memory 32M -- "$WORKLOAD" allocate 256
    submit -- sh -c 'kill -KILL $$'
    submit -- sh -c 'exit 137'
    exits 1 nigh wait --all
    state failed 1 2 3
    job 1 '.reason | test("memory")'
    job 2 '.signal == 9 and (.reason | test("memory") | not)'
    job 3 '.exit_code == 137 and .signal == null'
    nigh list --json | holds 'map(.reason) | unique | length == 3'
}

@test "a missing program or directory fails the job, says so, and leaves nothing" {
    start_agent --slots 1
    before=$(holdings)
    mkdir fleeting
    submit_held
    submit -- no-such-program
    submit --chdir fleeting -- true
    rmdir fleeting
    release 1
    exits 1 nigh wait --all
    job 2 '.state == "failed" and .exit_code == 127 and (.reason | test("no-such-program"))'
    job 3 '.state == "failed" and .exit_code == 126 and (.reason | test("directory|fleeting"))'
    eventually holdings_are "$before"
}

@test "a process that leaves its job while it waits for a CPU leaves no entry in the probes' maps" {
    start_agent
    need_host '.usage_source == "ebpf"'
    before=$(holdings)
    submit_script --env OUTSIDE="$(cgroup_of self)" --env CPU="$(usable_cpus 1)" <<'END'
taskset -pc "$CPU" $$
for _ in 1 2 3; do
    $WORKLOAD burn 50 &
    echo $! >"$OUTSIDE/cgroup.procs"
done
wait
END
    nigh wait 1
    eventually holdings_are "$before"
}

@test "a job that outlasts --timeout fails, saying so" {
    start_agent
    submit --timeout 300ms -- sleep 999
    exits 143 nigh wait 1
    job 1 '.state == "failed" and (.reason | test("time")) and .run_s >= 0.3'
}

@test "--retries starts a failed job again, that many times at most" {
    start_agent
    submit --retries 2 --retry-delay 0 -- sh -c 'echo try; exit 3'
    submit --retries 5 --retry-delay 0 -- sh -c 'test -e tried || { touch tried; exit 1; }'
    exits 3 nigh wait 1
    nigh wait 2
    same "$(nigh logs 1)" $'try\n[nigh: attempt 2]\ntry\n[nigh: attempt 3]\ntry'
    job 1 '.state == "failed" and .attempt == 3'
    job 2 '.state == "done" and .attempt == 2'
}

@test "a cancelled job is not retried, and a queued one never starts" {
    start_agent --slots 1
    submit_held --retries 3 --retry-delay 0
    submit_held
    started 1
    nigh cancel 2 1
    exits 1 nigh wait --all
    state cancelled 1 2
    starts_are 1
}
