#!/usr/bin/env bats
# A user's services under systemd, up to a reboot.

# shellcheck source=services.bash
source "$BATS_TEST_DIRNAME/services.bash"

@test "a service outlasts a restart of the agent, and is started again after one of the keeper" {
    as ann nigh service add web --idle 1s -- python3 -m http.server --bind 127.0.0.1 8000
    as ann nigh service add held -- sleep 1000
    as ann nigh pause held
    sleeps_and_answers '.starts == 1'
    systemctl restart nighd
    sleeps_and_answers '.starts == 1'
    systemctl restart nigh-keeper
    # A start can go to the keeper that is leaving, and be lost too.
    sleeps_and_answers '.starts > 1'
    eventually service web '.state == "frozen"'
    after_reboot bats --tap tests/vm/rebooted/services.bats
}
