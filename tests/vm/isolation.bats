#!/usr/bin/env bats
# One user's jobs cannot harm, and their requests cannot reach, another's. The tests go in order.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# Ann's job 1 is as it was, and the agent, never restarted, still runs her work.
ann_is_unharmed() {
    job 1 '.state == "running" and .attempt == 1 and .proximity == "in" and (.paused | not)'
    as ann nigh run -- true
    same "$(systemctl show --property NRestarts --value nighd nigh-keeper | xargs)" '0 0'
}

@test "a user cannot read another's logs or environment" {
    printf '%s\n' '[agent]' 'slots = 4' 'policy = context' '[users]' 'tasks-max = 40' >/etc/nigh/nighd.conf
    nigh reload
    as ann nigh context set desk proximity=in
    WORD=marzipan as ann nigh submit --for desk -- sh -c "echo \$WORD; exec sleep 9999"
    eventually logged 1 marzipan
    refused 'job 1' as ben nigh logs 1
    refused 'job 1' as ben nigh show 1 --json
    as ben nigh list --json | holds '. == []'
    refused denied as ben cat "/proc/$(field 1 pid)/environ"
    refused denied as ben ls /var/lib/nigh
}

@test "a user cannot move another's jobs or subjects" {
    for command in pause resume cancel; do
        refused 'job 1' as ben nigh "$command" 1
    done
    as ben nigh context set desk proximity=closed
    refused denied as ben dd of="$(field 1 cgroup)/cgroup.freeze" <<<1
    ann_is_unharmed
}

@test "a fork bomb ends only its own job" {
    id=$(as ben nigh submit -- bash -c 'bomb() { bomb | bomb & wait; }; bomb & exec sleep 9999')
    eventually state running "$id"
    cgroup=$(field "$id" cgroup)
    eventually grep -q '^max [1-9]' "$cgroup/pids.events"
    same "$(<"$cgroup/pids.max")" 40
    ann_is_unharmed
    as ben nigh cancel "$id"
    eventually test ! -e "$cgroup"
    not pgrep -u ben -x bash
}

@test "a memory hog ends only its own job, with a limit or without" {
    for limit in --memory=32M --retries=0; do
        id=$(as ben nigh submit "$limit" -- tail /dev/zero)
        exits 137 nigh wait "$id"
        # Without a limit, nigh gives the job up if the kernel is slow to kill it.
        job "$id" '(.state == "failed" or .state == "cancelled" and .memory_bytes == null) and (.reason | test("memory"))'
    done
    ann_is_unharmed
}
