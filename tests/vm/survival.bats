#!/usr/bin/env bats
# Two users' jobs live through all that an administrator does. The tests go in order and share the jobs.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

JOBS=/var/tmp/survival

# job_of USER [OPTION...]: it notes its start, and once released exits with 10 more than its id.
job_of() {
    as "$1" nigh submit --chdir "$JOBS" "${@:2}" -- \
        sh -c "echo \$NIGH_JOB_ID >>starts; read -r _ <gate.\$NIGH_JOB_ID; exit \$((10 + NIGH_JOB_ID))"
}

open_gate() {
    echo 1<>"$JOBS/gate.$1"
}

starts() {
    same "$(sort -n "$JOBS/starts" | paste -sd ' ')" "$*"
}

# Jobs 1 to 6 as the agent has them, and those that have started as the kernel does.
snapshot() {
    local cgroup
    nigh list --json | jq -c '.[] | select(.id <= 6) | [.id, .uid, .state, .pid, .attempt, .proximity, .weight]'
    while read -r cgroup; do
        grep -H . "$cgroup"/{cpu.weight,cgroup.events,cgroup.procs}
    done <"$JOBS/cgroups"
}

unchanged() {
    snapshot | diff "$JOBS/snapshot" -
}

main_pid() {
    systemctl show --property MainPID --value nighd
}

# survives ID COMMAND...: that job is released as the command begins.
survives() {
    open_gate "$1"
    "${@:2}"
    exits $((10 + $1)) nigh wait "$1"
    eventually unchanged
}

kill_agent() {
    local agent
    agent=$(main_pid)
    kill -KILL "$agent"
    eventually process_ended "$agent"
}

@test "two users have running, frozen and queued jobs" {
    printf '%s\n' '[agent]' 'slots = 8' 'policy = context' >/etc/nigh/nighd.conf
    systemctl restart nighd
    mkdir -m 1777 "$JOBS"
    install -m 666 /dev/null "$JOBS/starts"
    mkfifo -m 666 "$JOBS"/gate.{1..10}
    as ann nigh context set desk proximity=in
    as ben nigh context set desk proximity=near
    job_of ann --for desk --retries 1
    job_of ben --for desk
    job_of ann --for away
    job_of ben
    # These two take every slot, so they wait as long as another job runs.
    job_of ann --for later --cpus 8
    job_of ben --for later --cpus 8
    for user in ann ben ann ben; do
        job_of "$user" --for desk
    done
    eventually starts 1 2 3 4 7 8 9 10
    as ann nigh context set away proximity=out
    as ben nigh pause 4
    eventually state frozen 3 4
    nigh list --json >listed
    holds '.[:6] | map(.state) == ["running", "running", "frozen", "frozen", "queued", "queued"]' listed
    jq -r '.[:4][].cgroup' listed >"$JOBS/cgroups"
    same "$(kernel_weight "$(field 1 pid)") $(kernel_weight "$(field 2 pid)")" '1000 100'
    snapshot >"$JOBS/snapshot"
}

@test "systemctl restart loses no job, exit status or weight" {
    agent=$(main_pid)
    survives 7 systemctl restart nighd
    not same "$(main_pid)" "$agent"
}

@test "killing the agent loses none" {
    # Stopped first, so that it is the next agent that learns of the exit.
    kill -STOP "$(main_pid)"
    survives 8 kill_agent
}

@test "daemon-reload loses none" {
    survives 9 systemctl daemon-reload
}

@test "an upgrade loses none" {
    dpkg-deb --raw-extract /nigh/package.deb newer
    sed -i 's/^Version: .*/&+next/' newer/DEBIAN/control
    dpkg-deb -Znone --build newer newer.deb
    agent=$(main_pid)
    survives 10 dpkg -i newer.deb
    dpkg-query --show nigh | grep -F +next
    not same "$(main_pid)" "$agent"
    starts 1 2 3 4 7 8 9 10
    after_reboot bats --tap tests/vm/rebooted/survival.bats
}
