#!/usr/bin/env bats
# Pools in the configuration, and their limits in the kernel.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# bad_config PATTERN LINE...
bad_config() {
    printf '%s\n' "${@:2}" >nighd.conf
    refused "nighd.conf:$1" nighd --check
}

cpus_are() {
    same "$(sed -n 's/^Cpus_allowed_list:\s*//p' "/proc/$(field "$1" pid)/status")" "$2"
}

@test "a mistake in a pool gets its line and cause" {
    bad_config '2: cpus: this host has no CPU 8000' '[pool a]' cpus=0,8000
    bad_config '2: cpus: the range 3-1 runs backwards' '[pool a]' cpus=3-1
    bad_config '2: cpus: expected CPU numbers' '[pool a]' cpus=0-
    bad_config '2: cpus: expected CPU numbers' '[pool a]' cpus=
    bad_config '2: quota: expected from 0.01' '[pool a]' quota=0
    bad_config '2: quota: more than cpus = 0' '[pool a]' quota=150% cpus=0
    bad_config '3: reserve: every pool is a reserve' '[pool a]' slots=2 reserve=yes
    bad_config '2: slots: with pools' '[agent]' slots=4 '[pool a]' slots=2
    bad_config "2: a pool's name" '[pool ../a]' slots=2
}

@test "a limit that cannot be enforced is refused at start" {
    need_cgroup
    configure agent probes=no
    start_agent
    stop_agent KILL
    configure 'pool a' bandwidth=1M
    exits 1 nighd 2>refusal
    grep -q 'pool a.*bandwidth: needs the eBPF probes' refusal
    eventually process_ended "$KEEPER"
}

@test "the kernel holds a pool to its CPUs, quota and memory, and usage is still measured" {
    need_root
    configure 'pool one' cpus=0 price=4
    configure 'pool small' quota=50% memory=32M
    start_agent
    submit_held --pool one
    started 1
    cpus_are 1 0
    nigh pool list --json | holds 'map([.name, .slots, .slots_used, .price]) == [["one", 1, 1, 4], ["small", 1, 0, 0]]'
    nigh pool list | grep -E '^small .* 0\.5 +32M'
    nigh show 1 | grep -E '^Pool.* one'
    nigh list | grep -w one

    submit --pool small -- "$WORKLOAD" burn 250
    nigh wait 2
    job 2 '.usage.cpu_s >= 0.25 and .run_s > 0.3'
    same "$(field 2 usage.source)" "$(nigh status --json | jq -r .host.usage_source)"
    submit --pool small -- "$WORKLOAD" allocate 128
    exits 137 nigh wait 3
    job 3 '.reason | test("memory")'
}

@test "a job that no pool has room for says why" {
    need_root
    configure 'pool a' slots=2 memory=64M
    configure 'pool b' slots=2 memory=64M
    start_agent
    submit_held --memory 48M
    submit_held --memory 48M
    submit_held --memory 48M
    job 3 '.reason == "waiting for a pool with enough free memory"'
    submit_held --pool a --cpus 2
    submit_held --pool b --cpus 2
    submit_held
    job 6 '.reason | test("saved up for a wider job")'
    nigh why 3
    nigh why 6
}

@test "a new agent steers a job whose pool is gone" {
    configure 'pool old' slots=1
    start_agent
    submit_held
    started 1
    stop_agent KILL
    : >nighd.conf
    configure 'pool new' slots=1
    configure 'pool other' slots=1
    start_agent
    job 1 '.cgroup | endswith("/pool.old/1.1")'
    nigh pause 1
    frozen_is 1 1
    nigh cancel 1
    eventually job 1 '.state == "cancelled" and .signal == 15'
    nigh run -- printenv NIGH_CGROUP | grep /pool.new/
}

@test "a killed keeper's jobs are found in their pools, and its successor enforces them" {
    need_root
    configure 'pool one' cpus=0
    start_agent
    submit_held
    started 1
    pid=$(field 1 pid)
    kill_keeper
    eventually state lost 1
    eventually process_ended "$pid"
    submit_held
    started 2
    cpus_are 2 0
}

@test "a reload changes limits and prices, and leaves other changes to a restart" {
    need_root
    last=$(($(nproc) - 1))
    configure 'pool a' slots=1 cpus=0 price=2
    start_agent
    submit_held
    started 1
    sed -i "s/cpus=0/cpus=$last/; s/price=2/price=8/" nighd.conf
    nigh reload
    cpus_are 1 "$last"
    configure 'pool b' slots=1
    nigh reload --json | holds '.need_restart == ["pools"]'
    nigh pool list --json | holds 'map([.name, .base_price, .slots_used]) == [["a", 8, 1]]'
}
