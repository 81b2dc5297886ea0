#!/usr/bin/env bats
# What the host can do, and what is said where it cannot.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "doctor needs no agent, and leaves nothing behind" {
    need_cgroup
    # A tree is named after its folder's inode, which a disk would hand to another test at once.
    scratch=$(mktemp -d /dev/shm/nigh-test.XXXXXX)
    FOLDERS+=("$scratch")
    TMPDIR=$scratch nigh doctor --json >report
    holds '.can_run_jobs and (.checks | .cgroup.ok and .freeze.ok and .kill.ok and (.agent.ok | not))' report
    holds '.checks | all(.ok or .fix != null)' report
    TREES+=("$(jq -r .checks.cgroup.path report)")
    rmdir "$scratch"
}

@test "doctor reports a running agent's own abilities" {
    configure agent probes=no
    start_agent
    nigh doctor --json | holds ".checks | .agent.ok and (.ebpf.ok | not) and .cgroup.path == \"$TREE\""
    nigh doctor | grep -F "$TREE"
    exits 1 nigh doctor >/dev/full
}

@test "doctor says beforehand whether a pool can have a CPU set" {
    DEFAULT_OPTIONS=()
    start_agent
    nigh doctor --json >report
    stop_agent TERM
    cpu=$(usable_cpus 1)
    configure 'pool one' "cpus=$cpu"
    if [[ $(jq .checks.cpuset.ok report) == true ]]; then
        start_agent
        same "$(nigh run -- sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)" "$cpu"
    else
        holds '.checks.cpuset.fix | test("cpuset")' report
        not start_agent
        AGENT=''
        grep 'cpus: .*cpuset' agent.log
    fi
}

@test "where no cgroup can be written, the agent refuses and both name the fix" {
    share_programs
    install -d -o 61003 own
    refused 'cgroup.*(root|sudo|systemd-run)' \
        as_user 61003 61003 nighd --config nighd.conf --state-dir "$T/own" --socket "$T/own/socket"
    exits 1 as_user 61003 61003 nigh doctor >report
    grep -E 'root|sudo|systemd-run' report
}
