#!/usr/bin/env bats
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=devices.bash
source "$BATS_TEST_DIRNAME/devices.bash"

# submit_looker [OPTION...]: a job that runs `look` whenever `sees` asks it to.
submit_looker() {
    submit "$@" -- sh -c 'mkfifo ask.$NIGH_JOB_ID answer.$NIGH_JOB_ID
        while read -r _ <ask.$NIGH_JOB_ID; do ./look >answer.$NIGH_JOB_ID; done'
    eventually test -p "answer.$JOB"
}

# sees ID TEXT
sees() {
    same "$(timeout "$PATIENCE" sh -c "echo >ask.$1; cat answer.$1")" "$2"
}

@test "a job opens only the devices that it was given, whatever else it is" {
    make_devices
    gpu_settings >nighd.conf
    chmod 777 .
    share_programs
    configure agent probes=no
    start_agent --slots 4 --group 4000
    submit_looker --resource gpu=1
    sees 1 'a a2 other [0] [0]'
    same "$(as_user 4001 4000 nigh run --resource gpu=1 -- ./look)" 'b other [0] [1]'
    # On a hybrid host this takes over the last one's v1 groups.
    same "$(CUDA_VISIBLE_DEVICES=1 NIGH_RESOURCE_GPU=1 nigh run -- ./look)" 'other [] []'

    # It is the number that counts, and the kind.
    nigh run -- sh -c '! head -c1 /dev/zero && ! mknod again c 1 5 && mknod disk b 1 5' 2>refusals
    same "$(grep -c 'Operation not permitted' refusals)" 2
    same "$(as_user 4001 4000 nigh run --delegate -- sh -c \
        'mkdir $NIGH_SUBTREE/own && echo 0 >$NIGH_SUBTREE/own/cgroup.procs && ./look')" 'other [] []'

    context ann in
    CUDA_VISIBLE_DEVICES=0 submit --resource gpu=1 --cleanup './look >cleanup' \
        --notify './look >notify' --for ann -- true
    nigh service add web -- sh -c './look >service; exec sleep 999'
    eventually grep -qxF 'b other [0] [1]' cleanup
    eventually grep -qxF 'other [] []' notify
    eventually grep -qxF 'other [] []' service

    nigh cancel 1
    same "$(nigh run --resource gpu=2 -- ./look)" 'a a2 b other [0,1] [0,1]'
    nigh doctor --json | holds .checks.devices.ok
}

@test "running jobs follow a reload, a new keeper and a change of numbers, and a missing file holds jobs back" {
    make_devices
    share_programs
    configure resources gpu=2
    start_agent --slots 4
    submit_looker
    submit_looker --resource gpu=1
    sees 1 'a a2 b other [] []'
    gpu_settings >nighd.conf
    nigh reload
    eventually sees 1 'other [] []'
    eventually sees 2 'a a2 other [] [0]'

    stop_agent KILL
    sees 1 'other [] []'
    cp --remove-destination "$PROGRAMS/nigh-keeper" keeper && mv keeper "$PROGRAMS/nigh-keeper"
    start_agent
    [[ /proc/$KEEPER/exe -ef $PROGRAMS/nigh-keeper ]]
    same "$(nigh run -- ./look)" 'other [] []'
    sees 2 'a a2 other [] [0]'

    # The keeper looks before each start, as well as every second.
    mv b b.old
    exits 1 nigh run -- head -c1 b.old
    submit --resource gpu=1 -- ./look
    job "$JOB" '.state == "queued" and .reason == "waiting for gpu=1"'
    nigh doctor --json | holds '.checks.devices | (.ok | not) and (.detail | endswith("/b is missing"))'
    nigh resource list | grep 'b is missing'
    mv other b
    mv b.old other
    nigh wait "$JOB"
    same "$(nigh logs "$JOB")" 'b other [0] [1]'
    sees 1 'other [] []'

    # A holder's variable was made for what it could open, so that stays.
    printf '%s\n' '[resources]' gpu=2 gpu.variable=CUDA_VISIBLE_DEVICES >nighd.conf
    nigh reload
    same "$(nigh run --resource gpu=1 -- ./look)" 'a a2 b other [1] [1]'
    sees 1 'a a2 b other [] []'
    sees 2 'a a2 other [] [0]'
}

@test "a file that has gone withholds its unit, and one that was never seen withholds all" {
    make_devices
    gpu_settings >nighd.conf
    mv a a.old
    start_agent --slots 4
    submit --resource gpu=1 -- true
    eventually job 1 ".reason == \"no job is given gpu for now: $T/a is missing\""
    mv a.old a
    nigh wait 1

    # Its holder goes on, and takes nothing from the other units.
    submit_looker --resource gpu=1
    mv a a.old
    same "$(nigh run --resource gpu=1 -- ./look)" 'b other [0] [1]'
    submit --resource gpu=2 -- ./look
    job "$JOB" ".reason == \"it wants gpu=2, and the agent now has 1, since $T/a is missing\""
    nigh resource list --json | holds '.[0] | [.count, .usable, .used] == [2, 1, 1]'
    nigh cancel 2
    eventually state cancelled 2
    same "$(nigh run --resource gpu=1 -- sh -c './look; ! true <a.old' 2>/dev/null)" 'b other [0] [1]'
    mv a.old a
    nigh wait "$JOB"
    same "$(nigh logs "$JOB")" 'a a2 b other [0,1] [0,1]'

    # A device goes and takes its holder with it, just before the next job would have got it.
    submit --hold --resource gpu=1 -- mv a a.old
    submit --after "$JOB" --resource gpu=1 -- ./look
    nigh resume $((JOB - 1))
    nigh wait "$JOB"
    same "$(nigh logs "$JOB")" 'b other [0] [1]'
}

@test "where jobs cannot be kept out of devices, none is given them" {
    make_devices
    gpu_settings >nighd.conf
    AGENT_PREFIX=(setpriv --bounding-set '-bpf,-sys_admin')
    start_agent
    nigh run -- true
    refused 'gpu cannot be given: the kernel refuses a cgroup device program' nigh submit --resource gpu=1 -- true
    nigh doctor --json | holds '.can_run_jobs and (.checks.devices.detail | test("no job is given gpu"))'
    grep 'no job is given the resource gpu' agent.log
}
