#!/usr/bin/env bats
# What wakes a sleeping service, or keeps it awake, besides its traffic.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# add_service SCRIPT: a server that runs that beside itself.
add_service() {
    nigh service add web --idle 200ms -- \
        sh -c "($1) & exec python3 -IS '$BATS_TEST_DIRNAME/busy_server.py' port nobody" >/dev/null
}

@test "a person at its log leaves a service asleep, and a job that wants its lock wakes it" {
    start_agent
    mkfifo let-go
    add_service 'flock lock cat let-go'
    background "$PROGRAMS/nigh" logs -f --needed 1
    eventually not flock -n lock true
    eventually state frozen 1

    submit -- flock lock true
    eventually state running 1
    echo >let-go
    eventually state 'done' "$JOB"
    eventually state frozen 1
    not process_ended "$CHILD"
}

@test "a job that a service runs waits for a slot, and the service stays awake for it" {
    start_agent --slots 1
    submit_held
    add_service "NIGH_SOCKET=$NIGH_SOCKET $PROGRAMS/nigh run -- echo inner >output"
    eventually job 3 '.state == "queued"'
    # A service that starts later and has the same idle time shows that the first's has run out.
    nigh service add clock --idle 200ms -- python3 -IS "$BATS_TEST_DIRNAME/busy_server.py" port nobody
    eventually state frozen 4
    state running 2
    state queued 3
    release 1
    eventually grep -qx inner output
    eventually state frozen 2
}
