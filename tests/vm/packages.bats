#!/usr/bin/env bats
# Installing, upgrading and removing. It needs a guest without nigh, and in /nigh/files a deb and two versions
# of the rpm. The tests go in order.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# rpm_file 1|2: the older or the newer.
rpm_file() {
    printf '%s\n' /nigh/files/nigh-*.rpm | sort -V | sed -n "$1p"
}

main_pid() {
    systemctl show --property MainPID --value "$1"
}

# start_job NAME: it runs until released, and then exits with 7.
start_job() {
    submit --for "$1" -- sh -c "touch $T/$1; until test -e $T/release.$1; do sleep 1; done; exit 7"
    eventually test -e "$T/$1"
}

# survives COMMAND...: it restarts the agent, but neither the keeper nor a job.
survives() {
    local agent keeper
    start_job upgraded
    agent=$(main_pid nighd) keeper=$(main_pid nigh-keeper)
    "$@"
    not same "$(main_pid nighd)" "$agent"
    same "$(main_pid nigh-keeper)" "$keeper"
    state running "$JOB"
    release upgraded
    eventually job "$JOB" '.exit_code == 7'
}

# removes COMMAND...: it ends a frozen job and the units, and keeps the store.
removes() {
    local cgroup
    start_job removed
    context removed out
    eventually frozen_is 1 "$JOB"
    cgroup=$(field "$JOB" cgroup)
    "$@"
    exits 3 systemctl is-active --quiet nighd.service nighd.socket nigh-keeper.service nigh.slice
    [[ ! -e $cgroup && ! -e /usr/libexec/nigh ]]
    same "$(find /etc/systemd -name 'nigh*')" ''
    [[ -s /var/lib/nigh/nigh.db ]]
}

@test "the rpm installs and runs a job" {
    rpm --install --nodeps "$(rpm_file 1)"
    systemctl start nighd
    submit -- echo from the rpm
    nigh wait "$JOB"
    logged "$JOB" 'from the rpm'
}

@test "the rpm upgrades with a job running, and keeps a changed configuration" {
    echo 'history = 500' >>/etc/nigh/nighd.conf
    survives rpm --upgrade --nodeps "$(rpm_file 2)"
    same "$(nigh --version)" "nigh $(rpm --query --queryformat '%{VERSION}' --package "$(rpm_file 2)")"
    grep -qx 'history = 500' /etc/nigh/nighd.conf
}

@test "removing the rpm stops everything and keeps the store" {
    removes rpm --erase nigh
}

@test "the deb starts the agent, which finds the store that was kept" {
    dpkg --install /nigh/files/nigh_*.deb
    systemctl is-active nighd.service
    logged 1 'from the rpm'
    context removed distant
}

@test "installing the deb over itself disturbs no job" {
    survives dpkg --install /nigh/files/nigh_*.deb
}

@test "purging the deb stops everything, a user's own agent too, and keeps the store" {
    systemctl start "user@$(id -u ann)"
    systemctl --user --machine ann@ start nighd
    removes dpkg --purge nigh
    not pgrep '^nigh'
    [[ ! -e /etc/nigh/nighd.conf ]]
}
