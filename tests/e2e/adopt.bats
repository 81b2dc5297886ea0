#!/usr/bin/env bats
# What adopt and release refuse without asking systemd. tests/vm/adopt.bats has the rest.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

start_without_systemd() {
    AGENT_PREFIX=(env "DBUS_SYSTEM_BUS_ADDRESS=unix:path=$T/no-bus")
    start_agent
}

@test "only a service or a scope that the host can spare is adopted" {
    need_root
    start_without_systemd
    refused '--idle or --for is missing' nigh adopt web
    refused '--owner: there is no user' nigh adopt web --for a --owner no-such-user
    refused 'neither a service nor a scope' nigh adopt system.slice --for a
    refused 'is a template' nigh adopt web@.service --for a
    for name in '' '../web' 'web*' $'web\e[2J'; do
        refused "not a unit's name" nigh adopt "$name" --for a
    done
    for name in nighd nigh-keeper init.scope dbus systemd-journald user@1000 session-3.scope ssh networking; do
        refused 'depends on' nigh adopt "$name" --for a
    done
    refused 'not adopted' nigh release web
    refused 'cannot reach systemd' nigh adopt web --for a
    nigh units --json | holds '. == []'
}

@test "--idle has the same refusals, and its own" {
    need_root
    start_without_systemd
    refused '--idle: ' nigh adopt web --idle soon
    refused 'must be at least' nigh adopt web --idle 0
    refused '--health needs --idle' nigh adopt web --for a --health /healthz
    refused '--health: ' nigh adopt web --idle 1m --health healthz
    refused '--stop does not go with --idle' nigh adopt web --idle 1m --stop
    refused 'depends on' nigh adopt ssh --idle 1m
    refused 'cannot reach systemd' nigh adopt web --idle 1m
    nigh units --json | holds '. == []'
}

@test "root's agent moves no unit for a user, and none of a user's" {
    share_programs
    start_without_systemd
    refused 'only root' as_user 61001 "$(id -g)" nigh adopt web --for a
    refused 'only root' as_user 61001 "$(id -g)" nigh adopt web --idle 1m
    refused 'only root' as_user 61001 "$(id -g)" nigh release web
    refused 'run your own' as_user 61001 "$(id -g)" nigh adopt --user web --for a
    refused 'run your own' nigh adopt --user web --for a
}

@test "--thaw leaves a live agent's units to it" {
    start_without_systemd
    refused 'a nighd is using' nighd --thaw
    end_agent
    nighd --thaw
}
