#!/usr/bin/env bats
# Podman's containers in delegated jobs, with the command that docs/containers.md gives.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

PATIENCE=180

setup_file() {
    local user
    for user in ann ben root; do
        install -D /bin/busybox "/home/$user/rootfs/bin/busybox"
        ln -s busybox "/home/$user/rootfs/bin/sh"
        chown -R "$user:" "/home/$user/rootfs"
    done
    printf '%s\n' '[agent]' 'slots = 4' 'policy = context' >/etc/nigh/nighd.conf
    nigh reload
    loginctl enable-linger ann
    eventually test -S "/run/user/$(id -u ann)/bus"
}

# in_session USER COMMAND...: only Ann has a user manager.
in_session() {
    if [[ $1 == ann ]]; then
        XDG_RUNTIME_DIR=/run/user/$(id -u ann) DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/$(id -u ann)/bus as "$@"
    else
        as "$@"
    fi
}

# submit_container USER PODMAN-OPTIONS SCRIPT [OPTION...]
# shellcheck disable=SC2016 # the job's shells expand them
submit_container() {
    JOB=$(in_session "$1" nigh submit --delegate "${@:4}" --env "OPTIONS=$2" --env "SCRIPT=$3" \
        --cleanup 'podman rm --force --ignore --time 0 "nigh-$NIGH_JOB_ID"' -- sh -ec '
        [ "$USER" = root ] || podman unshare true
        exec podman --cgroup-manager=cgroupfs run --rm --name "nigh-$NIGH_JOB_ID" $OPTIONS \
            --cgroup-parent="${NIGH_SUBTREE#/sys/fs/cgroup}" --network=none --rootfs "$HOME/rootfs" /bin/sh -c "$SCRIPT"')
}

# has_no_containers USER
has_no_containers() {
    local listed
    listed=$(in_session "$1" podman ps --all --quiet)
    same "$listed" ''
}

cleaned_up() {
    eventually job "$JOB" '.cleanup_outcome.state | IN("done", "failed", "lost")'
    nigh logs "$JOB"
    job "$JOB" '.cleanup_outcome.state == "done"'
}

spins_or_has_ended() {
    logged "$JOB" spinning || job "$JOB" '.state == "failed"'
}

# start_spinner USER [OPTION...]: sets CGROUP, and the container's SPINNER and CONTAINER cgroup.
start_spinner() {
    submit_container "$1" --memory=64m 'echo spinning; while :; do :; done' "${@:2}"
    eventually spins_or_has_ended
    nigh logs "$JOB"
    CGROUP=$(field "$JOB" cgroup)
    SPINNER=$(pgrep -nf '^/bin/sh -c echo spinning')
    CONTAINER=$(cgroup_of "$SPINNER")
    [[ $CONTAINER == "$CGROUP"/delegated/libpod-* ]] || fail "the container is in $CONTAINER"
}

# follows_its_job USER
follows_its_job() {
    local used
    start_spinner "$1" --for desk
    same "$(<"$CONTAINER/memory.max")" $((64 << 20))
    same "$(cgroup_of "$(field "$JOB" pid)")" "$CGROUP/delegated/main"
    as "$1" nigh context set desk proximity=in
    same "$(<"$CGROUP/cpu.weight")" 1000
    eventually cpu_reaches "$CONTAINER" 2000000

    as "$1" nigh pause "$JOB"
    eventually state frozen "$JOB"
    same "$(cgroup_value "$CONTAINER/cgroup.events" frozen)" 1
    used=$(cpu_usec "$CONTAINER")
    # All that the job used elsewhere, and nearly all of the container's.
    job "$JOB" ".usage.cpu_s * 1e6 > $(cpu_usec "$CGROUP") - $used / 10"
    same "$(cpu_usec "$CONTAINER")" "$used"
    as "$1" nigh resume "$JOB"
    eventually cpu_reaches "$CONTAINER" $((used + 100000))

    as "$1" nigh cancel "$JOB"
    eventually state cancelled "$JOB"
    process_ended "$SPINNER"
    [[ ! -e $CGROUP ]]
    job "$JOB" ".usage.source == \"ebpf\" and .usage.cpu_s * 1e6 > $used"
    cleaned_up
    has_no_containers "$1"
}

@test "a rootless container is weighted, frozen, measured and killed with its job" {
    follows_its_job ann
}

@test "a container that asks for more, and sees the host's cgroups, cannot raise its job's weight or limits" {
    submit_container ann '--privileged --cpu-shares=262144 --memory=1g --volume=/sys/fs/cgroup:/host --env=NIGH_CGROUP' "$(
        cat <<'END'
job=/host${NIGH_CGROUP#/sys/fs/cgroup}
for file in cpu.weight memory.max pids.max cgroup.procs ../cgroup.procs delegated/cgroup.max.depth; do
    echo 1 >"$job/$file"
done 2>&1 | busybox grep -c 'Permission denied'
echo "limit $(busybox cat "$job/memory.max") of $(busybox cat /sys/fs/cgroup/memory.max)"
exec busybox tail /dev/zero
END
    )" --memory 200M
    exits 137 nigh wait "$JOB"
    nigh logs "$JOB"
    logged "$JOB" '^6$'
    logged "$JOB" "limit $((200 << 20)) of $((1 << 30))"
    job "$JOB" '(.reason | test("out of memory")) and .usage.memory_peak_bytes <= 201 * 1048576'
    cleaned_up
}

@test "a container dies with a killed keeper, and Podman forgets it" {
    start_spinner ann
    systemctl kill --kill-whom=main --signal=KILL nigh-keeper
    eventually state lost "$JOB"
    process_ended "$SPINNER"
    eventually test ! -e "$CGROUP"
    cleaned_up
    has_no_containers ann
}

@test "without a user manager a container stays in its job, and Podman can be mended after a kill" {
    start_spinner ben
    nigh cancel "$JOB"
    eventually state cancelled "$JOB"
    process_ended "$SPINNER"
    eventually job "$JOB" '.cleanup_outcome.state | IN("done", "failed")'
    as ben podman system migrate
    as ben podman rm --force --ignore --time 0 "nigh-$JOB"
    has_no_containers ben
}

@test "root's container follows its job too" {
    follows_its_job root
}

# serves_from_sleep USER COMMAND...: the command asks for the page.
serves_from_sleep() {
    local round client
    eventually "${@:2}"
    # Podman 4.3's timers take 0.2% of a real CPU, but 3% of an emulated one, which counts as work.
    client=$(pgrep -of '^podman .* --name web ')
    [[ $(systemd-detect-virt) != qemu ]] || kill -STOP "$client"
    for round in 1 2; do
        eventually is_frozen_service "$1"
        same "$(cgroup_value "$(cgroup_of "$(pgrep -of '^/bin/busybox httpd')")/cgroup.events" frozen)" 1
        same "$round $("${@:2}")" "$round hello"
    done
    kill -CONT "$client"
    as "$1" nigh service remove web
    eventually not pgrep -f '^/bin/busybox httpd'
}

is_frozen_service() {
    as "$1" nigh service list --json | holds 'map(.state) == ["frozen"]'
}

# add_web_container USER NETWORK
add_web_container() {
    echo hello >"/home/$1/rootfs/index.html"
    # shellcheck disable=SC2016 # the service's shell expands them
    in_session "$1" nigh service add web --idle 1s --delegate --env "NETWORK=$2" -- sh -ec '
        [ "$USER" = root ] || podman unshare true
        exec podman --cgroup-manager=cgroupfs run --rm --replace --name web --network="$NETWORK" \
            --cgroup-parent="${NIGH_SUBTREE#/sys/fs/cgroup}" --rootfs "$HOME/rootfs" /bin/busybox httpd -f -p 8080'
}

ask_in_container() {
    nsenter --net --target "$(pgrep -of '^/bin/busybox httpd')" curl -fsS -m "$PATIENCE" http://127.0.0.1:8080/
}

@test "a rootless container sleeps as a service, and a request wakes it" {
    add_web_container ann host
    serves_from_sleep ann curl -fsS -m "$PATIENCE" http://127.0.0.1:8080/
}

@test "so does one with a network namespace of its own" {
    add_web_container root none
    serves_from_sleep root ask_in_container
}

@test "a container from an image has its own limits, and gives the job its exit status" {
    tar -C /home/ann/rootfs -c bin | in_session ann podman import --quiet - small
    # shellcheck disable=SC2016 # the job's shell expands it
    exits 7 in_session ann nigh run --delegate -- sh -c 'exec podman --cgroup-manager=cgroupfs run --rm --network=none \
        --cgroup-parent="${NIGH_SUBTREE#/sys/fs/cgroup}" --cpus=0.5 --pids-limit=9 small \
        /bin/sh -c "busybox cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/pids.max; exit 7"' >limits
    same "$(<limits)" $'50000 100000\n9'
}

@test "a job can limit a part of itself without a container" {
    # shellcheck disable=SC2016 # the job's shell expands them
    id=$(as ann nigh submit --delegate -- sh -c 'cd "$NIGH_SUBTREE" && mkdir small && echo 64M >small/memory.max &&
        echo 0 >small/cgroup.procs && cd - && exec "$WORKLOAD" allocate 128')
    exits 137 nigh wait "$id"
    job "$id" '.reason | test("out of memory")'
}

@test "a kill at a limit that the job set itself is its own affair, and one at nigh's is not" {
    # shellcheck disable=SC2016 # the job's shell expands them
    script='cd "$NIGH_SUBTREE" && mkdir part && echo "$1" >part/memory.max &&
        (echo 0 >part/cgroup.procs && exec "$WORKLOAD" allocate 128); true'
    as ann nigh run --delegate --memory 200M -- sh -c "$script" sh 32M
    exits 1 as ann nigh run --delegate --memory 32M -- sh -c "$script" sh 200M 2>message
    grep 'out of memory: its limit was 32M' message
}
