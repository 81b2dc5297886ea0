#!/usr/bin/env bats
# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

serve() {
    start_agent
    # shellcheck disable=SC2119
    start_gateway
    TOKEN=$(nigh token create reader --scope read --expires never)
}

# band_is ID NAMES
band_is() {
    http 200 GET /v1/overview
    same "$(jq -r ".started + .queued + .ended | .[] | select(.id == $1) | [.window[][0]] | join(\" \")" "$T/body")" "$2"
}

@test "a window's band follows it through an end, a restart and a new subject, until its history is erased" {
    serve
    submit --for alice -- true
    submit --when place=office -- true
    nigh wait 1 2
    nigh drain
    submit --for alice --must-finish -- true
    submit --for bob -- true
    submit --when place=office -- true
    for proximity in in out closed near; do
        context alice "$proximity"
    done
    context bob in
    nigh set 4 --for alice
    nigh context set me place=office --expires Never
    nigh context set me place=home
    eventually band_is 2 'distant in out'
    stop_agent KILL
    start_agent
    nigh context set me place=office
    eventually band_is 1 'distant in out'
    band_is 2 'distant in out unknown'
    band_is 3 'distant in out distant near'
    band_is 4 'distant in near'
    TOKEN=$(nigh token create alice --scope read --for alice) band_is 4 'unknown near'
    eventually band_is 5 'distant in out in'

    nigh context history alice --erase
    nigh context history me --erase
    band_is 1 unknown
    band_is 3 'unknown near'
    band_is 4 'distant in near'
    eventually band_is 5 'unknown in'
    same "$(rows_of moves)" 1
}

@test "a change is one row however many jobs it moves, and none without a history" {
    serve
    nigh drain
    awk 'BEGIN { while (n++ < 300) printf "{\"argv\": [\"true\"], \"for\": \"me\"%s}\n", n % 2 ? ", \"when\": [\"place=lab\"]" : "" }' >jobs.jsonl
    nigh submit --batch jobs.jsonl >/dev/null
    nigh context set me place=lab proximity=in
    nigh context set me place=home
    same "$(rows_of moves) $(rows_of timelines)" '3 0'
    band_is 2 'distant in'

    configure agent context-history=none
    nigh reload
    eventually band_is 2 'unknown in'
    context me near
    eventually band_is 2 'unknown near'
    same "$(rows_of moves)" 0
}
