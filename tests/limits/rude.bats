#!/usr/bin/env bats
# Rude clients at full size. tests/e2e/rude.bats has the quick cases.

# shellcheck source=../e2e/rude.bash
source "$BATS_TEST_DIRNAME/../e2e/rude.bash"

@test "large halves of messages, on many connections" {
    start_victim
    for protocol in frames bus; do
        rude "$protocol" Status '{}' --half --connections 100 --size $((60 * MIB))
        holds '.open == 4' report
        survives 450 8
    done
    # A connection's handshake is charged with its first message.
    rude bus Status '{}' --half --connections 100 --size $((128 * MIB - 100))
    holds '.open == 2' report
    survives 450 4
}

@test "calls that stay open count against their user" {
    start_victim
    write_job 7000000
    for protocol in frames bus; do
        rude "$protocol" Wait '{"ids": [1]}' --deaf --size $((4 * MIB)) --calls 16 --connections 8
        has_no_room submit --batch large.jsonl
        survives 400 16
    done
    nigh submit --batch large.jsonl
}

@test "replies that nobody reads count against their user" {
    start_victim
    write_job 7000000
    nigh submit --batch large.jsonl
    for protocol in frames bus; do
        rude "$protocol" Show '{"id": 2}' --deaf --connections 60
        has_no_room show 2
        survives 400 120
    done
    nigh show 2 >/dev/null
}

@test "slow calls on many connections do not add up for other users" {
    share_programs
    AS_OTHER=(timeout 15 setpriv --reuid 61001 --regid 61001 --groups "${GROUPS[0]}")
    start_victim
    write_job 7000000
    nigh submit --batch large.jsonl
    rude frames Show '{"id": 2}' --flood --calls 0 --connections 500
    for _ in 1 2 3; do
        "${AS_OTHER[@]}" "$PROGRAMS/nigh" status >/dev/null
    done
    survives 400 500
}
