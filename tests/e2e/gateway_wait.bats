#!/usr/bin/env bats
# Waiting for a result over HTTP.
# shellcheck disable=SC2016,SC2119 # the job's shell expands its variables

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

# await PATH: in the background. Leaves the answer in `answer`, with its status last.
await() {
    background curl -s --noproxy '*' -w '%{http_code}' -H "Authorization: Bearer $TOKEN" "$GATEWAY_URL$1" >answer
}

hang_up() {
    kill "$CHILD"
    child_exits 143
}

need_is() {
    job "$1" ".need == \"$2\""
}

start_all() {
    start_agent
    TOKEN=$(nigh token create all --scope read,start)
    start_gateway
}

@test "a client that waits for a result makes its job in, until it hangs up or has the result" {
    start_all
    submit --for alice -- sh -c '$WORKLOAD hold release.1; echo hello >"$NIGH_RESULT"'
    eventually state running 1
    context alice out
    await '/v1/jobs/1/result?wait=true'
    eventually job 1 '.need == "in" and .proximity == "out" and .state == "running"'
    hang_up
    eventually job 1 '.need == "out" and .state == "frozen"'

    await '/v1/jobs/1/result?wait=true'
    release 1
    child_exits 0
    same "$(<answer)" $'hello\n200'
    http 200 GET '/v1/jobs/1/result?wait=true'
    http 400 GET '/v1/jobs/1/result?wait=soon'
    http 404 GET '/v1/jobs/2/result?wait=true'
}

@test "a later closing overrides the client, who is told why there is no result" {
    start_all
    submit_held --for alice
    http 404 GET '/v1/jobs/1/result?wait=false'
    await '/v1/jobs/1/result?wait=true'
    eventually need_is 1 in
    context alice closed
    child_exits 0
    grep -q 'job 1 was cancelled: the window of alice closed' answer
    grep -qx 409 answer
}

@test "no grace runs out in front of a client, and it does once they have left" {
    write_policy brief.conf "s/^grace = .*/grace = $((1500 * SLOWNESS))ms/"
    start_agent --policy "$T/brief.conf"
    TOKEN=$(nigh token create all --scope read,start)
    start_gateway
    nigh context set alice place=home
    submit_held --for alice
    submit_held --for alice --when place=home
    submit --for bob -- sleep 600
    nigh context set alice place=work proximity=out
    context bob out
    background curl --no-progress-meter --noproxy '*' --parallel --parallel-immediate -H "Authorization: Bearer $TOKEN" \
        "$GATEWAY_URL/v1/jobs/[1-2]/result?wait=true" >/dev/null
    eventually state cancelled 3
    job 1 '.need == "in" and .proximity == "out" and .state == "running"'
    job 2 '.need == "in" and .proximity == "out" and .state == "running"'
    hang_up
    eventually state cancelled 1
    eventually state cancelled 2
}

@test "a token that may only read steers nothing, nor does another long poll" {
    start_all
    submit_held --for alice
    eventually state running 1
    context alice out
    eventually frozen_is 1 1
    release 1
    # The job would end if it were thawed before these tokens expire.
    TOKEN=$(nigh token create reader --scope read --expires 1s) http 401 GET '/v1/jobs/1/result?wait=true'
    TOKEN=$(nigh token create poller --scope read,start --expires 1s) http 401 GET '/v1/jobs/1/logs?offset=0&wait=true'
    state frozen 1
    TOKEN=$(nigh token create blind --scope context) http 403 GET '/v1/jobs/1/result?wait=true'
}

@test "a subject's token waits only for its own jobs, and is not told whose job needs one" {
    start_all
    submit_held --for alice
    submit_held --for bob --after 1
    context bob in
    TOKEN=$(nigh token create alice --scope read,context --for alice)
    http 404 GET '/v1/jobs/2/result?wait=true'
    http 200 GET /v1/overview
    holds '.started[0] | .need == "in" and .need_from == "another job depends on it"' <body
}

@test "the wait ends with its token, and with the gateway" {
    start_all
    submit_held --for alice
    await '/v1/jobs/1/result?wait=true'
    eventually need_is 1 in
    nigh token revoke all
    child_exits 0
    grep -qx 401 answer
    need_is 1 distant

    TOKEN=$(nigh token create next --scope read,control) await '/v1/jobs/1/result?wait=true'
    eventually need_is 1 in
    kill "$GATEWAY"
    eventually need_is 1 distant
    eventually process_ended "$GATEWAY"
}
