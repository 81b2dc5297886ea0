#!/usr/bin/env bats
# After tests/vm/shutdown.bats.

# shellcheck source=../shutdown.bash
source "$BATS_TEST_DIRNAME/../shutdown.bash"

@test "the frozen service was stopped cleanly, and before the one that it needs" {
    same "$(paste -sd ' ' "$STOPS")" 'web database'
}

@test "logind is gone, and two are frozen, of which one stops only after the agent" {
    rm -f "$STOPS"
    systemctl mask --runtime --now systemd-logind
    start_frozen plain
    start_frozen early -p Before=nighd.service
    after_reboot bats --tap tests/vm/rebooted/shutdown_without_logind.bats
}
