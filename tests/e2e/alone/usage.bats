#!/usr/bin/env bats
# Shares of a CPU and measured usage. These run with no other test beside them.

# shellcheck source=../harness.bash
source "$BATS_TEST_DIRNAME/../harness.bash"

start_probing_agent() {
    start_agent
    need_host '.usage_source == "ebpf"'
}

@test "on one CPU a job that is in gets at least 20 times the time of a distant one" {
    start_agent
    need_host .weights
    context alice in
    for subject in bob alice; do
        submit --for "$subject" -- taskset -c "$(usable_cpus 1)" sh -c "echo pinned; exec $WORKLOAD burn 999000"
        eventually logged "$JOB" pinned
    done
    far=$(field 1 cgroup) near=$(field 2 cgroup)
    far_before=$(cpu_usec "$far") near_before=$(cpu_usec "$near")
    eventually cpu_reaches "$near" $((near_before + 1000000))
    far_used=$(($(cpu_usec "$far") - far_before)) near_used=$(($(cpu_usec "$near") - near_before))
    echo "in: $near_used, distant: $far_used"
    ((near_used >= 20 * far_used))
}

@test "CPU time is within 5%, short-lived children and nested cgroups included" {
    start_probing_agent
    submit -- "$WORKLOAD" burn 1000
    submit_script <<'END'
mkdir "$NIGH_CGROUP/nested" && echo $$ >"$NIGH_CGROUP/nested/cgroup.procs" || exit
for i in $(seq 40); do $WORKLOAD burn 25; done
grep usage_usec "$NIGH_CGROUP/cpu.stat"
END
    nigh wait 1 2
    job 1 '.usage | .source == "ebpf" and (.cpu_s - 1 | fabs) <= 0.05'
    read -r _ counted < <(nigh logs 2)
    job 2 ".usage.cpu_s | . >= 0.95 and (. * 1e6 / $counted - 1 | fabs) <= 0.05"
}

@test "two jobs of 1 s on one CPU each report about 1 s of waiting" {
    start_probing_agent
    mkfifo meeting
    # Opening the two ends of a FIFO lets them begin together.
    submit -- taskset -c "$(usable_cpus 1)" sh -c "exec $WORKLOAD burn 1000 <meeting"
    submit -- taskset -c "$(usable_cpus 1)" sh -c "exec $WORKLOAD burn 1000 >meeting"
    nigh wait 1 2
    for id in 1 2; do
        # Whatever else the host runs adds to the waiting, and to the time on the clock just as much.
        job "$id" '.usage.wait_s >= 0.8 and .usage.wait_s + .usage.cpu_s <= .run_s * 1.05'
    done
}

@test "network bytes are within 3%, and charged to the job that moved them" {
    start_probing_agent
    submit_held
    nigh run -- "$WORKLOAD" send 64
    job 2 '[.usage | .net_rx_bytes, .net_tx_bytes] | all((. / 67108864 - 1 | fabs) <= 0.03)'
    job 1 '.usage | .net_rx_bytes == 0 and .net_tx_bytes == 0'
}

@test "block I/O is reported" {
    # Unlike /tmp, this is on a disk nearly everywhere.
    disk=$(mktemp -d /var/tmp/nigh-test.XXXXXX)
    FOLDERS+=("$disk")
    [[ $(findmnt -no SOURCE -T "$disk") == /dev/* ]] || skip "needs /var/tmp on a block device"
    start_probing_agent
    nigh run --chdir "$disk" -- "$WORKLOAD" write 16
    job 1 '.usage.io_bytes / 16777216 | . >= 0.97 and . < 1.5'
}

@test "peak memory is reported" {
    start_agent
    need_host .memory
    nigh run -- "$WORKLOAD" allocate 64
    job 1 '.usage.memory_peak_bytes / 67108864 | . >= 1 and . < 1.5'
}
