#!/usr/bin/env bats
# `nigh cancel --signal` and --timeout-signal.
# shellcheck disable=SC2016

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# submit_listener [OPTION...]: a main process, and a child in a session of its own. Each notes its signals.
submit_listener() {
    # An earlier job may be reading it.
    [[ -e listen ]] || cat >listen <<'END'
for signal in USR1 USR2 TERM; do trap "echo $1-$signal >>heard.$NIGH_JOB_ID" $signal; done
[ "$1" = child ] || setsid bash listen child &
echo "$1" >>"up.$NIGH_JOB_ID"
exec 3<>never
while :; do read -rt 0.05 -u 3; done
END
    [[ -p never ]] || mkfifo never
    submit "$@" -- bash listen main
}

listening() {
    same "$(sort "up.$1" | xargs)" 'child main'
}

heard() {
    same "$(sort "heard.$1" | xargs)" "$2"
}

@test "a signal goes to the main process or to all, waits for a thaw, and is not sent to a queued job" {
    configure agent stop-grace=10ms
    start_agent
    submit_listener --name a
    submit --after 1 -- true
    eventually listening 1
    refused 'not a signal' nigh cancel --signal USR3 1
    refused 'not a signal' nigh cancel --signal 0 1
    nigh cancel --signal main:sigusr1 1
    eventually heard 1 main-USR1
    nigh cancel --signal 15 --name a
    eventually heard 1 'child-TERM main-TERM main-USR1'
    refused 'no job got' nigh cancel --signal USR1 2
    nigh pause 1
    refused 'only 1 of 2' nigh cancel --signal Usr2 1 2
    heard 1 'child-TERM main-TERM main-USR1'
    nigh resume 1
    eventually heard 1 'child-TERM child-USR2 main-TERM main-USR1 main-USR2'
    nigh cancel --signal KILL 2
    state cancelled 2
    nigh cancel --signal KILL 1
    exits 137 nigh wait 1
}

@test "a user's signal reaches neither another's job nor a process that has become another user" {
    share_programs
    start_agent
    submit_held
    refused 'no job 1 of yours' as_user 54321 "$(id -g)" nigh cancel --signal KILL 1
    cp "$(command -v setpriv)" become
    chown 54322 become
    chmod 4755 become
    as_user 54321 "$(id -g)" nigh submit -- ./become --reuid 54322 sh -c 'echo up; exec sleep 600'
    eventually logged 2 up
    for signal in KILL main:KILL TERM; do
        as_user 54321 "$(id -g)" nigh cancel --signal $signal 2
    done
    as_user 54321 "$(id -g)" nigh cancel --signal group:HUP 2
    exits 129 nigh wait 2
}

@test "a warning comes once before the timeout, also while the agent is down" {
    configure agent stop-grace=10ms
    start_agent
    refused 'needs a --timeout' nigh submit --timeout-signal USR1@1m -- true
    refused 'not after the start' nigh submit --timeout 1m --timeout-signal USR1@1m -- true
    refused 'USR1@5m' nigh submit --timeout 1h --timeout-signal USR1 -- true
    refused 'cannot catch' nigh submit --timeout 1h --timeout-signal KILL@1m -- true
    submit_listener --timeout 2h --timeout-signal main:usr1@1h
    submit_listener --timeout 2h --timeout-signal USR2@1h
    eventually listening 1
    eventually listening 2
    nigh set 1 2 --timeout 1h1.5s
    stop_agent KILL
    eventually heard 1 main-USR1
    eventually heard 2 'child-USR2 main-USR2'
    start_agent
    nigh set 1 --timeout 1h1ms
    nigh cancel --signal main:USR2 1
    eventually heard 1 'main-USR1 main-USR2'
    job 1 '.state == "running" and .timeout_signal == "main:usr1@1h"'
}
