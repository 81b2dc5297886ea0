#!/usr/bin/env bats
# The installed agent on the real system bus.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

AGENT1=(org.nigh.Agent1 /org/nigh/Agent1 org.nigh.Agent1)
ORIGIN='{"environment": ["PATH=/usr/bin"], "directory": "/", "umask": 18}'

# call USER METHOD STRING...
call() {
    local types=ss reply
    reply=$(as "$1" busctl --json=short call "${AGENT1[@]}" "$2" "${types:0:$#-2}" "${@:3}") || return
    jq -r '.data[0]' <<<"$reply"
}

@test "busctl submits and watches a job, which another user cannot reach" {
    systemctl start nighd
    eventually call root Status '{}'
    id=$(call ann Submit '{"argv": ["id", "-un"]}' "$ORIGIN" | jq '.ids[0]')
    call ann Wait "{\"ids\": [$id]}" | holds '.unsuccessful == 0'
    same "$(nigh logs "$id")" ann
    call ann Events '{"after": 0}' | holds ".events[-1] | .id == $id and .state == \"done\""
    call ben Events '{"after": 0}' | holds '.events == []'
    refused "no job $id" call ben ReadLog "{\"id\": $id}"
    refused 'group nigh' call daemon List '{}'
}

@test "a sandboxed root service cannot submit a job on either bus" {
    service=(systemd-run --quiet --pipe --wait --collect)
    refused 'without capabilities' "${service[@]}" -p CapabilityBoundingSet= nigh submit -- true
    refused 'without capabilities' "${service[@]}" -p CapabilityBoundingSet= \
        busctl call "${AGENT1[@]}" Submit ss '{"argv": ["true"]}' "$ORIGIN"
    refused 'user namespace' "${service[@]}" -p PrivateUsers=yes nigh submit -- true
    "${service[@]}" nigh run -- true
}
