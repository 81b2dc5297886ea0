#!/usr/bin/env bats
# After rebooted/shutdown.bats.

# shellcheck source=../shutdown.bash
source "$BATS_TEST_DIRNAME/../shutdown.bash"

@test "both were stopped cleanly" {
    same "$(sort "$STOPS" | paste -sd ' ')" 'early plain'
}
