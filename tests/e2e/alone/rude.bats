#!/usr/bin/env bats
# sd-bus reallocates a message for each piece that arrives, which under ASan is a copy of the whole.

# shellcheck source=../rude.bash
source "$BATS_TEST_DIRNAME/../rude.bash"

@test "the largest message of the bus is refused with its cause" {
    start_victim
    rude bus Status '{}' --size $((128 * MIB - 1))
    holds '.open == 1 and .refusals == {"the request is larger than 4 MiB": 1}' report
    survives 200 2
}
