#!/usr/bin/env bats
# Each mistake gets one clear line and a non-zero status.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "an unknown command or option" {
    refused frobnicate nigh frobnicate
    for command in submit run list show logs wait pause resume cancel status doctor drain shutdown; do
        refused colour nigh "$command" --colour
    done
    refused colour nighd --colour
}

@test "no agent" {
    refused "$NIGH_SOCKET" nigh list
}

@test "an unknown or malformed id" {
    start_agent
    for command in show logs wait pause resume cancel; do
        refused 99 nigh "$command" 99
        refused seven nigh "$command" seven
    done
    refused 99 nigh submit --after 99 -- true
}

@test "one unknown id among several changes no job" {
    start_agent
    submit_held
    refused 99 nigh cancel 1 99
    release 1
    nigh wait 1
}

@test "an unknown context key or proximity" {
    start_agent
    refused 'nearby' nigh context set alice proximity=nearby
    refused 'proxmity' nigh context set alice proxmity=in
    refused '=' nigh context set alice in
}

@test "a bad size, time, number or choice, or no command" {
    start_agent
    refused 'memory.*12Q' nigh submit --memory 12Q -- true
    refused 'memory' nigh submit --memory 99999999999999999999G -- true
    refused 'timeout.*soon' nigh submit --timeout soon -- true
    refused 'estimate.*-1s' nigh submit --estimate -1s -- true
    refused 'cpus' nigh submit --cpus 0 -- true
    refused 'retries.*many' nigh submit --retries many -- true
    refused 'preempt.*gently' nigh submit --preempt gently -- true
    refused 'env' nigh submit --env NOVALUE -- true
    refused 'command' nigh submit --
    nigh list --json | holds '. == []'
}

@test "a bad batch line is named by its number, and none of the batch is accepted" {
    start_agent
    for line in '{"argv": ["true"]' '{"argv": []}' '{"argv": ["true"], "fro": "alice"}' '["true"]' \
        '{"argv": ["true"], "timeout": "soon"}' '{"argv": ["true"], "after": 99}' '{"argv": ["a\u0000b"]}'; do
        printf '%s\n' '{"argv": ["true"]}' '' "$line" '{"argv": ["true"]}' >jobs.jsonl
        refused 'line 3' nigh submit --batch jobs.jsonl
    done
    refused absent nigh submit --batch absent
    nigh list --json | holds '. == []'
}

@test "a batch saved with a BOM and CRLF is taken as the clean one" {
    start_agent
    printf '\xef\xbb\xbf{"argv": ["true"]}\r\n\r\n{"argv": ["true"]}' >jobs.jsonl
    same "$(nigh submit --batch jobs.jsonl)" $'1\n2'
}

@test "a bad or missing policy is refused, with its file and line" {
    write_policy typo.conf 's/^grace/garce/'
    refused "typo.conf:$(grep -n ^garce typo.conf | cut -d: -f1).*garce" nighd --policy "$T/typo.conf"
    write_policy value.conf 's/^grace *=.*/grace = soon/'
    refused 'value.conf:[0-9]+.*soon' nighd --policy "$T/value.conf"
    refused nonesuch nighd --policy nonesuch
}

@test "a bad setting of the agent is refused" {
    refused 'slots.*many' nighd --slots many
    refused no-such-group nighd --group no-such-group
    refused absent.conf nighd --config absent.conf
    configure agent slost=2
    refused 'nighd.conf:2.*slost' nighd
}
