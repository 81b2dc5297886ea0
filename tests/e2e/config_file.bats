#!/usr/bin/env bats
# units/nighd.conf, the commented file that is installed.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

uncommented() {
    sed -E 's/^#([a-z[])/\1/' "$CHECKOUT/units/nighd.conf"
}

@test "the installed configuration sets nothing, and is valid with every key uncommented" {
    not grep -E '^[^#[]' "$CHECKOUT/units/nighd.conf"
    "$PROGRAMS/nighd" --check --config "$CHECKOUT/units/nighd.conf"
    uncommented >nighd.conf
    "$PROGRAMS/nighd" --check --config nighd.conf
}

@test "the installed configuration has every key that the agent knows" {
    grep -oP '^ *\{"\K[a-z-]+(?=", SETTING_)' "$CHECKOUT/src/format/config.c" | sort -u >known
    grep -qx slots known
    uncommented | grep -v '^gpu' | grep -oP '^[a-z-]+(?= =)' | sort -u | diff known -
}
