#!/usr/bin/env bats
# nighd.conf against the installed units.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# restart_with SETTING
restart_with() {
    printf '[agent]\n%s\n' "$1" >/etc/nigh/nighd.conf
    systemctl stop nighd.socket nighd nigh-keeper
    systemctl reset-failed
    systemctl start nighd
}

# is_refused SETTING
is_refused() {
    exits 1 restart_with "$1"
    journalctl --sync
    journalctl --no-pager -o cat -u nighd | grep -F "$1 cannot take effect"
}

@test "what the system's units contradict is refused" {
    is_refused 'state-dir = /srv/nigh'
    is_refused 'socket = /run/other.sock'
    is_refused 'group = users'
}

@test "probes takes effect, and so does a group that the socket has too" {
    mkdir -p /run/systemd/system/nighd.socket.d
    printf '[Socket]\nSocketGroup=users\n' >/run/systemd/system/nighd.socket.d/group.conf
    systemctl daemon-reload
    gpasswd -a ann users
    restart_with $'group = users\nprobes = no'
    as ann nigh status --json | holds '.host.usage_source == "cgroup"'
}

@test "a user's units follow their state-dir" {
    as ben sh -c 'mkdir -p ~/.config/nigh && printf "[agent]\nstate-dir = /home/ben/jobs\n" >~/.config/nigh/nighd.conf'
    systemctl start "user@$(id -u ben)"
    XDG_RUNTIME_DIR=/run/user/$(id -u ben)
    export XDG_RUNTIME_DIR
    as ben systemctl --user start nighd
    as ben nigh run -- true
    [[ -e /home/ben/jobs/nigh.db && -e /home/ben/jobs/keeper.sock ]]
}
