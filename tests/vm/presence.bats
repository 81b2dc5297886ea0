#!/usr/bin/env bats
# Presence, from the real logind.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# log_in USER: a graphical session, as a display manager opens one. It lasts until the file `logout` appears,
# and leaves a process behind.
log_in() {
    printf '%s required %s\n' account pam_permit.so auth pam_permit.so session pam_systemd.so >/etc/pam.d/desktop
    systemd-run --quiet --collect --uid "$1" -p PAMName=desktop -E XDG_SESSION_TYPE=wayland -E XDG_SESSION_CLASS=user \
        --working-directory "$T" sh -c "printenv XDG_SESSION_ID >session; sleep 600 & exec $WORKLOAD hold logout"
    eventually test -s session
}

hint() {
    busctl call org.freedesktop.login1 "/org/freedesktop/login1/session/$(session_label)" \
        org.freedesktop.login1.Session "Set$1Hint" b "$2"
}

# In a path, a leading digit is escaped.
session_label() {
    sed 's/^[0-9]/_3&/' session
}

presence_is() {
    nigh context show me --user "$1" --json | holds ".[0].context[\"env.presence\"] == $2"
}

@test "a job follows its user from login through idleness and a locked screen to logout" {
    systemctl start systemd-logind nighd
    id=$(as ann nigh submit --when env.presence=active -- sleep 600)
    eventually presence_is ann '"logged-out"'
    job "$id" '.proximity == "distant"'
    log_in ann
    eventually job "$id" '.proximity == "in"'
    presence_is ben null
    hint Idle true
    eventually job "$id" '.proximity == "near"'
    presence_is ann '"idle"'
    hint Locked true
    eventually job "$id" '.proximity == "out" and .state == "frozen"'
    presence_is ann '"locked"'

    systemctl stop nighd.socket nighd
    hint Locked false
    hint Idle false
    systemctl start nighd
    eventually job "$id" '.proximity == "in" and .state == "running"'
    touch logout
    eventually presence_is ann '"logged-out"'
    job "$id" '.proximity == "out"'
}
