#!/usr/bin/env bats
# The systemd units, and the other ways to run on a systemd host.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

setup_file() {
    mkdir -p /run/systemd/system/nigh-keeper.service.d
    printf '[Service]\nExecStart=\nExecStart=%s\n' "$NIGH_PROGRAMS/nigh-keeper --thaw-after 3s" \
        >/run/systemd/system/nigh-keeper.service.d/test.conf
    cp /etc/nigh/nighd.conf "$BATS_FILE_TMPDIR"
    printf '[agent]\nslots = 4\n' >/etc/nigh/nighd.conf
    systemctl daemon-reload
    systemctl stop nighd nigh-keeper
    systemctl start nighd
}

teardown_file() {
    cp "$BATS_FILE_TMPDIR/nighd.conf" /etc/nigh
    rm -r /run/systemd/system/nigh-keeper.service.d
    systemctl daemon-reload
}

property() {
    systemctl show --value -p "$2" "$1"
}

journal_has() {
    journalctl --no-pager -o cat "${@:2}" | grep -q "$1"
}

# as_ann COMMAND...: with her own manager in reach.
as_ann() {
    XDG_RUNTIME_DIR=/run/user/$(id -u ann) as ann "$@"
}

# runs_in_scope PATTERN [PREFIX...]: an agent that is started from an undelegated cgroup, as from a shell.
runs_in_scope() {
    # shellcheck disable=SC2016 # the inner shell expands them
    "${@:2}" bash -c '"$0/nighd" --state-dir "$PWD/state" --socket "$NIGH_SOCKET" &
        until [[ -S $NIGH_SOCKET ]] || ! kill -0 $!; do sleep 0.3; done
        "$0/nigh" run -- cat /proc/self/cgroup >job.cgroup
        "$0/nigh" status --json >status.json
        find "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)" -mindepth 1 -type d >made
        "$0/nigh" shutdown && wait $!' "$NIGH_PROGRAMS" 3>&-
    grep -E "$1/nigh.slice/nigh-keeper-[0-9]+.scope/" job.cgroup
    holds '.host.memory and .host.tasks' status.json
    same "$(cat made)" ''
}

@test "systemd finds no fault in the units, and little exposure in the agent's" {
    same "$(systemd-analyze verify --man=no nighd.service nighd.socket nigh-keeper.service nigh.slice 2>&1)" ''
    systemd-analyze security --threshold=20 nighd.service | tail -n 1
}

@test "a job has none of the agent's hardening, and the journal has its start and end" {
    grep -q 'NoNewPrivs:.1' "/proc/$(property nighd MainPID)/status"
    local id
    id=$(nigh submit -- sh -c 'cat /proc/self/status /proc/self/cgroup /proc/self/oom_score_adj >seen
        readlink /proc/self/ns/mnt /proc/self/ns/net >namespaces; exit 3')
    eventually state failed "$id"
    grep -q 'NoNewPrivs:.0' seen
    grep -q 'Seccomp:.0' seen
    grep -q '^0::/nigh.slice/nigh-keeper.service/' seen
    same "$(tail -n 1 seen)" 1000
    same "$(grep CapBnd seen)" "$(grep CapBnd /proc/1/status)"
    same "$(cat namespaces)" "$(readlink /proc/1/ns/mnt /proc/1/ns/net)"
    nigh status --json | holds '.host | .weights and .memory and .tasks and .usage_source == "ebpf"'
    eventually journal_has 'exited with status 3' "NIGH_JOB_ID=$id" NIGH_UID=0
    journal_has 'attempt 1 started' "NIGH_JOB_ID=$id" NIGH_UID=0
    same "$(stat -c %a /var/lib/nigh/keeper.sock)" 0
}

@test "a reload with a bad configuration fails, and the old one stays" {
    printf '[agent]\nslots = many\n' >/etc/nigh/nighd.conf
    not systemctl reload nighd
    eventually journal_has 'nighd.conf:2' -u nighd -p err
    nigh status --json | holds '.slots == 4'
    printf '[agent]\nslots = 3\n' >/etc/nigh/nighd.conf
    systemctl reload nighd
    nigh status --json | holds '.slots == 3'
}

@test "the keeper thaws a job while the agent stays away, and the agent freezes it again" {
    local id cgroup
    id=$(nigh submit -- sleep 1000)
    eventually state running "$id"
    nigh pause "$id"
    cgroup=$(field "$id" cgroup)
    grep -q 'frozen 1' "$cgroup/cgroup.events"
    systemctl stop nighd
    eventually grep -q 'frozen 0' "$cgroup/cgroup.events"
    systemctl start nighd
    eventually grep -q 'frozen 1' "$cgroup/cgroup.events"
    nigh cancel "$id"
}

@test "the agent joins the successor of a killed keeper" {
    local id agent
    id=$(nigh submit -- sleep 1000)
    eventually state running "$id"
    agent=$(property nighd MainPID)
    kill -KILL "$(property nigh-keeper MainPID)"
    eventually state lost "$id"
    nigh status --json | holds ".pid == $agent and .keeper_pid == $(property nigh-keeper MainPID)"
}

@test "the units stop cleanly over running and frozen jobs, which come back retried or lost" {
    local retried frozen
    retried=$(nigh submit --retries 1 -- sleep 1000)
    frozen=$(nigh submit -- sleep 1000)
    eventually state running "$retried" "$frozen"
    nigh pause "$frozen"
    systemctl stop nighd nigh-keeper
    same "$(property nighd Result) $(property nigh-keeper Result)" 'success success'
    eventually state lost "$frozen"
    eventually journal_has 'attempt 2 started' "NIGH_JOB_ID=$retried"
    nigh cancel "$retried"
}

is_dead() {
    same "$(property "$1" SubState)" dead
}

@test "stopping an idle agent leaves the keeper; nigh shutdown ends both until the next command" {
    systemctl stop nighd
    systemctl is-active nigh-keeper
    nigh shutdown
    eventually is_dead nighd
    eventually is_dead nigh-keeper
    same "$(nigh run -- echo back)" back
}

@test "from a root shell, the keeper gets a scope" {
    NIGH_SOCKET=$T/sock runs_in_scope ^0:: systemd-run --quiet --scope
    holds .host.weights status.json
}

@test "in a PID namespace, no process of the host is taken for the keeper" {
    local first=20000 before pids=()
    echo "$first" >/proc/sys/kernel/ns_last_pid
    for _ in {1..20}; do
        background sleep 900
        pids+=("/proc/$CHILD/cgroup")
    done
    before=$(cat "${pids[@]}")
    NIGH_SOCKET=$T/sock PATH=$NIGH_PROGRAMS:$PATH systemd-run --quiet --scope -p Delegate=yes \
        unshare --pid --fork --mount-proc sh -e 3>&- <<END
echo $first >/proc/sys/kernel/ns_last_pid
nighd --state-dir "$T/state" --socket "$T/sock" </dev/null &
until [ -S "$T/sock" ]; do kill -0 \$! && sleep 1 || exit; done
nigh run -- echo ran </dev/null >output
nigh shutdown
wait
END
    same "$(<output)" ran
    same "$(cat "${pids[@]}")" "$before"
}

@test "an ordinary user's agent runs jobs, as a service and from a shell" {
    systemctl start "user@$(id -u ann)"
    as_ann systemctl --user start nighd
    as_ann nigh run -- cat /proc/self/cgroup | grep '/user@.*/nigh-keeper.service/'
    as_ann nigh shutdown
    NIGH_SOCKET=$T/sock runs_in_scope 'user@[0-9]+.service' as_ann systemd-run --user --quiet --scope
    refused 'systemctl --user start nighd' as ben "$NIGH_PROGRAMS/nighd" --state-dir "$T/ben" --socket "$T/ben.sock"
    systemctl stop "user@$(id -u ann)"
}
