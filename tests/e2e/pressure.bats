#!/usr/bin/env bats
# A shortage of memory, made by asking for more than any host has. tests/vm/memory.bats has a real one.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

set_pressure() {
    : >nighd.conf
    configure agent 'pressure-psi = no' "$@"
    nigh reload
}

cached_below() {
    (($(awk '$1 ~ /^(in)?active_file$/ { sum += $2 } END { print sum }' "$1/memory.stat") < $2 << 20))
}

@test "in a shortage nothing starts, and jobs that did not cause it go on" {
    start_agent
    submit_held
    started 1
    set_pressure 'pressure-below = 100T' 'pressure-patience = 1s'
    submit_held
    job 2 '.state == "queued" and .reason == "the host is short of memory"'
    nigh status | grep '^Memory.*no job starts'
    nigh status --json | holds '.pressure | .short and (.psi | not) and .available_bytes > 0'
    sleep 2.5 # past the patience
    state running 1
    set_pressure 'pressure-below = 1K'
    started 2
    set_pressure 'pressure-below = 100T' 'pressure = no'
    nigh status --json | holds '.pressure == null'
    release 1
    submit_held
    started 3
}

@test "in a shortage a frozen job's page cache is reclaimed" {
    local data cgroup
    data=$(mktemp -d /var/tmp/nigh-test.XXXXXX) # /tmp may be in memory
    FOLDERS+=("$data")
    start_agent
    need_host .memory
    submit -- sh -c "dd if=/dev/zero of=$data/file bs=1M count=40 conv=fsync && echo written && sleep 600"
    eventually logged 1 written
    nigh pause 1
    cgroup=$(cgroup_of "$(field 1 pid)" memory)
    not cached_below "$cgroup" 20
    set_pressure 'pressure-below = 100T'
    eventually cached_below "$cgroup" 4
    state frozen 1
}

@test "a patience of no time is refused" {
    configure agent 'pressure-patience = 0'
    refused 'nighd.conf:2: pressure-patience: must be from 1s' nighd --check
}
