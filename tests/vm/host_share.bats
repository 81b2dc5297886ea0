#!/usr/bin/env bats
# What the jobs leave to the host's services, under systemd.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=../e2e/cpu_parts.bash
source "$BATS_TEST_DIRNAME/../e2e/cpu_parts.bash"

slice_weighs() {
    same "$(cat /sys/fs/cgroup/nigh.slice/cpu.weight)" "$1"
}

bound() {
    systemctl set-property --runtime nigh.slice "CPUWeight=$1"
}

main_pid() {
    systemctl show --value -p MainPID "$1"
}

@test "on one CPU a system service keeps 85% beside distant jobs, and half beside one that is in" {
    local pids=()
    systemd-run -q --unit burner "${BURN[@]}"
    for subject in alice bob; do
        submit --for "$subject" -- "${BURN[@]}"
        pids+=("$(pid_of "$JOB")")
    done
    eventually have_used 50 "$(main_pid burner)"
    gets_between 85 99 4000 "$(main_pid burner)" "${pids[@]}"
    context alice in
    gets_between 42 58 4000 "$(main_pid burner)" "${pids[@]}"
    systemctl stop burner
    nigh cancel $((JOB - 1)) "$JOB"
}

@test "an administrator's CPUWeight= is the bound, and is never lost" {
    bound 400
    submit_held --for carol --retries 5
    eventually slice_weighs 20
    same "$(systemctl show --value -p CPUWeight nigh.slice)" 400
    systemctl daemon-reload
    eventually slice_weighs 20
    context carol near
    eventually slice_weighs 400

    context carol distant
    eventually slice_weighs 20
    bound 20
    eventually slice_weighs 1
    context carol in
    eventually slice_weighs 20

    context carol distant
    eventually slice_weighs 1
    systemctl stop nighd.socket nighd
    eventually slice_weighs 20
    systemctl start nighd
    eventually slice_weighs 1
    kill -KILL "$(main_pid nighd)"
    eventually slice_weighs 20
    eventually slice_weighs 1

    kill -KILL "$(main_pid nighd)" "$(main_pid nigh-keeper)"
    eventually job "$JOB" '.attempt == 2 and .state == "running"'
    context carol in
    eventually slice_weighs 20

    context carol distant
    eventually slice_weighs 1
    systemctl stop nigh-keeper
    eventually slice_weighs 20
    systemctl start nigh-keeper
    nigh cancel "$JOB"
    bound ''
}

@test "distant jobs do not lower the slice for another unit in it" {
    submit_held --for dave
    eventually slice_weighs 5
    systemd-run -q --unit neighbour --slice nigh.slice sleep infinity
    eventually grep -qx 5 /sys/fs/cgroup/nigh.slice/nigh-keeper.service/cpu.weight
    slice_weighs 100
    systemctl stop neighbour
    nigh cancel "$JOB"
    eventually grep -qx 100 /sys/fs/cgroup/nigh.slice/nigh-keeper.service/cpu.weight
}

@test "the kernel's OOM killer takes a small job before a large service" {
    local available
    available=$(available_mib)
    systemd-run -q --unit database sh -c "$(holding $((available * 55 / 100)))"
    submit -- sh -c "$(holding $((available / 4)))"
    eventually logged "$JOB" holding
    eventually sh -c 'journalctl -o cat -u database | grep -qx holding'
    "$WORKLOAD" allocate $((available * 35 / 100))
    (($(cgroup_value "$(field "$JOB" cgroup)/memory.events" oom_kill) > 0))
    same "$(cgroup_value /sys/fs/cgroup/system.slice/memory.events oom_kill)" 0
    nigh cancel "$JOB"
    systemctl stop database
}
