#!/usr/bin/env bats
# Clients that share an address do not share a rate.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

# flood TOKEN...: each in turn, and then $TOKEN on the same connection, whose status it prints.
flood() {
    local token
    for token in "$@" "$TOKEN"; do
        printf '%s\n' next 'noproxy = "*"' 'output = /dev/null' 'write-out = "%{http_code}\n"' \
            "url = $GATEWAY_URL/v1/whoami" "header = \"Authorization:${token:+ Bearer $token}\""
    done | tail -n +2 | curl -s --config - >codes
    head -n -1 codes | grep -q 429 || fail "the flood was not slowed"
    tail -n 1 codes
}

@test "a flood with no token, another's or made-up ones does not slow a client down" {
    start_agent
    TOKEN=$(nigh token create mine --scope read)
    other=$(nigh token create other --scope read)
    start_gateway --rate 1
    none=() same=() invented=()
    for i in {1..50}; do
        none+=('') same+=("$other") invented+=("nigh_$i")
    done
    same "$(flood "${none[@]}")" 200
    same "$(flood "${same[@]}")" 200
    same "$(flood "${invented[@]}")" 200
}
