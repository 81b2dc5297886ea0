#!/usr/bin/env bats
# File locks are found from within the agent's sandbox, with the probes loaded on the guest's kernel.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# thaws_for USER WAITER...: that user's frozen job holds the lock.
thaws_for() {
    local holder waiter
    rm -f held let-go
    install -m 666 /dev/null locked
    as "$1" nigh context set far proximity=distant
    holder=$(as "$1" nigh submit --for far -- flock locked sh -c 'touch held; until [ -e let-go ]; do sleep 1; done')
    eventually test -e held
    as "$1" nigh context set far proximity=out
    eventually state frozen "$holder"
    waiter=$(as "$1" nigh submit -- "${@:2}")
    eventually job "$holder" '.state == "running" and (.need_from | test("file lock"))'
    touch let-go
    nigh wait "$waiter"
}

@test "the sandboxed agent finds a user's lock, and a job that is blocked for it" {
    thaws_for ann flock locked true
}

@test "it finds root's lock too, and a job that polls for it" {
    nigh status --json | holds '.host.usage_source == "ebpf"'
    thaws_for root sh -c 'until flock -n locked true; do sleep 0.2; done'
}
