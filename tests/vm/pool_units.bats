#!/usr/bin/env bats
# Pools under the installed units, where the agent sets their limits from inside its sandbox.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "the system's agent holds pools to their CPUs, quota, memory and bandwidth" {
    running=$(nigh submit -- sleep 9999)
    eventually state running "$running"
    printf '%s\n' '[pool one]' cpus=1 '[pool small]' quota=20% memory=32M '[pool thin]' slots=1 bandwidth=256K \
        >/etc/nigh/nighd.conf
    systemctl restart nighd
    nigh cancel "$running"
    # Neither may undo what the agent has set.
    systemctl daemon-reload
    systemctl restart nighd

    same "$(as ann nigh run --pool one -- grep Cpus_allowed_list /proc/self/status)" $'Cpus_allowed_list:\t1'

    id=$(as ann nigh submit --pool small -- "$WORKLOAD" burn 500)
    nigh wait "$id"
    job "$id" '.usage.cpu_s >= 0.5 and .run_s > 2'
    pool=$(nigh status --json | jq -r .host.cgroup)/pool.small
    (($(cgroup_value "$pool/cpu.stat" nr_throttled) > 0))

    id=$(as ann nigh submit --pool small --delegate -- "$WORKLOAD" allocate 128)
    exits 137 nigh wait "$id"
    job "$id" '.reason | test("memory")'

    id=$(as ann nigh submit --pool thin -- "$WORKLOAD" send 1)
    nigh wait "$id"
    job "$id" '.usage.net_rx_bytes >= 1048576 and .run_s > 2.5'

    sed -i s/cpus=1/cpus=0/ /etc/nigh/nighd.conf
    systemctl reload nighd
    same "$(as ann nigh run --pool one -- grep Cpus_allowed_list /proc/self/status)" $'Cpus_allowed_list:\t0'
}
