#!/usr/bin/env bats
# What the host can do, and what is said where it cannot.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# alone STATUS [PREFIX...]: doctor with no agent. Its JSON is in the file `report`.
alone() {
    need_cgroup
    # A tree is named after its folder's inode, which a disk would hand to another test at once.
    scratch=$(mktemp -d /dev/shm/nigh-test.XXXXXX)
    FOLDERS+=("$scratch")
    TMPDIR=$scratch exits "$1" timeout "$PATIENCE" "${@:2}" "$PROGRAMS/nigh" doctor --json >report
    TREES+=("$(jq -r .checks.cgroup.path report)")
    rmdir "$scratch"
}

@test "doctor needs no agent, and leaves nothing behind" {
    alone 0
    holds '.can_run_jobs and (.checks | .cgroup.ok and .freeze.ok and .kill.ok and (.agent.ok | not))' report
    holds '.checks | all(.ok or .fix != null)' report
}

@test "doctor reports a running agent's own abilities" {
    configure agent probes=no
    start_agent
    nigh doctor --json | holds ".checks | .agent.ok and .start.ok and (.ebpf.ok | not) and .cgroup.path == \"$TREE\""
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

# doctor_without PATTERN: as on a kernel whose memory controller lacks those files. Only doctor sees the mock.
doctor_without() {
    local folder
    folder=$(findmnt -nft cgroup -O memory -o TARGET) || folder=$TREE
    rm -rf mock && mkdir mock
    find "$folder" -maxdepth 1 -type f -printf 'mock/%f\n' | grep -vE "$1" | xargs touch
    # shellcheck disable=SC2016 # that shell expands them
    unshare --mount sh -c 'mount --bind mock "$0" && exec "$@"' "$folder" \
        timeout "$PATIENCE" "$PROGRAMS/nigh" doctor "${@:2}"
}

@test "doctor says when the kernel has no memory peaks or no reclaim" {
    start_agent
    need_host .memory
    nigh run -- true
    nigh doctor --json | holds ".checks.peak.ok == $(nigh show 1 --json | jq '.usage.memory_peak_bytes > 0')"
    doctor_without 'memory.(peak|max_usage)' --json |
        holds '.can_run_jobs and (.checks | (.peak.ok | not) and (.peak.fix | test("5.19")) and .reclaim.ok)'
    doctor_without 'memory.(reclaim|force_empty)' >report
    grep -E '^peak +yes' report
    grep -E '^reclaim +no .*memory.reclaim' report
}

@test "where no cgroup can be written, the agent refuses and both name the fix" {
    share_programs
    install -d -o 61003 own
    refused 'cgroup.*(root|sudo|systemd-run)' \
        as_user 61003 61003 nighd --config nighd.conf --state-dir "$T/own" --socket "$T/own/socket"
    exits 1 as_user 61003 61003 nigh doctor >report
    grep -E 'root|sudo|systemd-run' report
}

# Runs its arguments under a seccomp filter for which clone3, number 435 everywhere, is ENOSYS.
WITHOUT_CLONE3=(python3 -c '
import ctypes, os, struct, sys
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, 435), (0x06, 0, 0, 0x50000 | 38), (0x06, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
assert ctypes.CDLL(None).prctl(22, ctypes.c_ulong(2), struct.pack("HP", len(rules), ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])')

@test "doctor tries a real start, by itself or through the agent" {
    need_root
    alone 1 "${WITHOUT_CLONE3[@]}"
    holds '(.can_run_jobs | not) and (.checks.start.detail | test("clone3"))' report
    AGENT_PREFIX=("${WITHOUT_CLONE3[@]}")
    start_agent
    exits 1 nigh doctor >report
    grep clone3 report
    nigh list --json | holds '. == []'
}
