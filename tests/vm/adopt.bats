#!/usr/bin/env bats
# Adopted units, under the real systemd.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# Copies what is written to the FIFO `ask` into the file `answers`.
start_service() {
    mkfifo ask
    systemd-run -q --unit "$1" -p CPUWeight=37 "${@:2}" sh -c "exec cat <>$T/ask >>$T/answers"
}

# kernel_has UNIT FILE LINE
kernel_has() {
    grep -qx "$3" "/sys/fs/cgroup/system.slice/$1.service/$2"
}

frozen() {
    kernel_has "$1" cgroup.events 'frozen 1'
}

restored() {
    kernel_has "$1" cgroup.events 'frozen 0' && kernel_has "$1" cpu.weight 37
}

in_session() {
    as "$1" env "XDG_RUNTIME_DIR=/run/user/$(id -u "$1")" "${@:2}"
}

@test "a service freezes on out, answers again on in, and is restored by release" {
    start_service web
    nigh adopt web --for page --json | holds '.state == "running" and .weight != 37'
    refused 'adopted already' nigh adopt web --for other
    context page out
    eventually frozen web
    echo hello >ask
    [[ ! -s answers ]]
    context page in
    eventually grep -qx hello answers
    context page closed
    eventually frozen web
    systemctl restart web
    eventually frozen web
    nigh units
    nigh release web
    restored web
    nigh units --json | holds '. == []'
}

@test "a stopped or killed agent leaves nothing frozen, and the next one carries on" {
    start_service kept
    context away out
    nigh adopt kept --for away
    frozen kept
    systemctl stop nighd.socket nighd
    restored kept
    systemctl start nighd.socket nighd
    eventually frozen kept
    # Without its socket or a restart, nothing but ExecStopPost= can thaw.
    mkdir -p /run/systemd/system/nighd.service.d
    printf '[Service]\nRestart=no\n' >/run/systemd/system/nighd.service.d/adopt.conf
    systemctl daemon-reload
    kill -KILL "$(systemctl show -P MainPID nighd)"
    eventually restored kept
    rm /run/systemd/system/nighd.service.d/adopt.conf
    systemctl daemon-reload
    systemctl start nighd
    eventually frozen kept
    systemctl stop kept
    nigh release kept --json | holds '.state == "gone"'
}

@test "a unit is stopped only if asked, and follows a user's subject without being theirs" {
    start_service lent
    nigh adopt lent --for draft --owner ann --stop
    as ben nigh context set draft proximity=closed
    as ben nigh units --json | holds '. == []'
    as ann nigh units --json | holds '.[0].state == "running"'
    refused 'only root' as ann nigh release lent
    refused 'only root' as ben busctl call org.nigh.Agent1 /org/nigh/Agent1 org.nigh.Agent1 Release s '{"unit":"lent"}'
    as ann nigh context set draft proximity=out
    eventually frozen lent
    as ann nigh context set draft proximity=closed
    eventually not test -e /sys/fs/cgroup/system.slice/lent.service
    nigh release lent
}

@test "what the host needs is refused, by alias and by dependency too" {
    ln -s /lib/systemd/system/systemd-logind.service /run/systemd/system/harmless.service
    systemctl daemon-reload
    refused 'depends on' nigh adopt harmless --for a
    systemd-run -q --unit link -p Before=network.target sleep infinity
    refused 'through network.target' nigh adopt link --for a
    systemd-run -q --unit watched -p WatchdogSec=1h sleep infinity
    refused WatchdogSec nigh adopt watched --for a
    refused 'has no unit' nigh adopt absent --for a
}

@test "a user's own agent adopts that user's units" {
    local uid events
    uid=$(id -u ann)
    events=/sys/fs/cgroup/user.slice/user-$uid.slice/user@$uid.service/app.slice/mine.service/cgroup.events
    systemctl start "user@$uid"
    in_session ann systemd-run -q --user --unit mine sleep infinity
    in_session ann systemctl --user start nighd
    in_session ann nigh adopt --user mine --for notes
    in_session ann nigh context set notes proximity=out
    eventually grep -qx 'frozen 1' "$events"
    refused 'permission denied' as ben env "NIGH_SOCKET=/run/user/$uid/nigh/nigh.sock" nigh release --user mine
    in_session ann systemctl --user stop nighd
    grep -qx 'frozen 0' "$events"
}
