#!/usr/bin/env bats
# The guest reboots, which stops units as a poweroff does. systemd 257 is where it matters: NIGH_GUEST_RELEASE=trixie.

# shellcheck source=shutdown.bash
source "$BATS_TEST_DIRNAME/shutdown.bash"

@test "a service is frozen, and needs another for as long as it stops" {
    start_service database
    start_frozen web -p After=database.service
    after_reboot bats --tap tests/vm/rebooted/shutdown.bats
}
