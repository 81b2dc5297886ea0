#!/usr/bin/env bats
# Device files under the installed units, where the agent's sandbox has a /dev of its own.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=../e2e/devices.bash
source "$BATS_TEST_DIRNAME/../e2e/devices.bash"

@test "the system's keeper lets a job open only the devices that it was given" {
    T=/dev/pretend
    mkdir "$T"
    cd "$T"
    make_devices
    gpu_settings >/etc/nigh/nighd.conf
    systemctl reload nighd
    holder=$(as ann nigh submit --resource gpu=1 -- sh -c 'until test -e go; do sleep 1; done; sh look')
    eventually state running "$holder"
    # Neither may undo what the keeper has attached.
    systemctl daemon-reload
    systemctl restart nighd

    same "$(as ann nigh run --resource gpu=1 -- sh look)" 'b other [0] [1]'
    same "$(as ann nigh run --delegate -- sh look)" 'other [] []'
    touch go
    nigh wait "$holder"
    same "$(nigh logs "$holder")" 'a a2 other [0] [0]'
    nigh doctor --json | holds .checks.devices.ok
}
