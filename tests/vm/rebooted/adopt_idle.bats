#!/usr/bin/env bats
# After tests/vm/adopt_idle.bats.

# shellcheck source=../adopt_idle.bash
source "$BATS_TEST_DIRNAME/../adopt_idle.bash"

@test "nginx was stopped cleanly, and sleeps again after the reboot" {
    same "$(</var/tmp/result)" success
    eventually asleep nginx
    answers 80
}

@test "removing the package wakes it" {
    eventually asleep nginx
    dpkg --remove nigh
    awake nginx
    answers 80
}
