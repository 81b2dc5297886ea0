#!/usr/bin/env bats
# Rude clients, in both of the socket's protocols. Others are served, and what the agent holds is bounded.

# shellcheck source=rude.bash
source "$BATS_TEST_DIRNAME/rude.bash"

@test "half a message, on many connections" {
    start_victim
    for protocol in frames bus; do
        rude "$protocol" Status '{}' --half --connections 100
        holds '.open == 100' report
        survives 32 200
    done
}

@test "a frame as large as the largest message of the bus is refused unread" {
    start_victim
    rude frames Status '{}' --size $((128 * MIB - 1)) --connections 20
    holds '.open == 0 and .refusals == {"a call has at most 80 MiB": 20}' report
    survives 8 0
}

@test "calls that are arriving or open, and unread replies, count against one bound" {
    start_victim
    write_job 600000
    nigh submit --batch large.jsonl
    # A frame counts from its head on, so this leaves 1 MiB and costs nothing.
    rude frames Status '{}' --drip 12 --connections 6 --size $((51 * MIB))
    holds '.open == 5' report
    for protocol in frames bus; do
        rude "$protocol" Status '{}' --half --size 600000 --connections 3
        holds '.open == 1' report
        has_no_room submit --batch large.jsonl
        leave
        rude "$protocol" Wait '{"ids": [1]}' --deaf --size 600000
        has_no_room submit --batch large.jsonl
        leave
        rude "$protocol" Show '{"id": 2}' --deaf
        has_no_room show 2
        leave
    done
    nigh show 2 >/dev/null
    CHILD=${CHILDREN[0]}
    survives 64 5
}

@test "a flood, whether or not its replies are read" {
    start_victim
    rude bus Status '{}' --deaf --calls 100000
    holds '.open == 0' report
    survives 32 0
    for protocol in frames bus; do
        rude "$protocol" Status '{}' --flood --connections 10
        survives 32 20
    done
}

@test "descriptors that no call needs" {
    start_victim
    rude bus Status '{}' --drip 40 --fds 250 --connections 4
    holds '.open == 0' report
    survives 32 0
    rude bus Status '{}' --drip 100 --fds 7 --connections 10
    survives 32 4200
    rude frames Status '{}' --drip 11 --fds 250 --connections 4
    survives 32 16
}

@test "one connection cannot hand over the descriptors of endless runs" {
    configure users connections-max=10
    start_victim
    for protocol in frames bus; do
        rude "$protocol" Run '{"argv": ["true"]}' '{}' --fds 3 --calls 30
        holds '.refusals | to_entries | map([(.key | test("may have 10 unfinished")), .value]) == [[true, 20]]' report
        survives 32 32
    done
}

@test "JSON that is small to send and large to parse" {
    start_victim
    jq -nc '{ids: [range(400000) | {}]}' >objects
    rude frames Wait @objects
    holds '.refusals == {"the JSON has more than 300000 values": 1}' report
    leave
    rude frames Submit @objects '{}'
    holds '.refusals == {"the JSON has more than 300000 values": 1}' report
    leave
    rude bus Submit '{"argv": ["true"]}' @objects
    holds '.refusals == {"origin: the JSON has more than 300000 values": 1}' report
    leave
    rude bus WithToken @objects
    holds '.refusals == {"the JSON has more than 2000 values": 1}' report
    survives 32 2
}
