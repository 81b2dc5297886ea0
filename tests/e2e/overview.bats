#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test has its own TOKEN
# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

serve() {
    start_agent --slots 1
    # shellcheck disable=SC2119
    start_gateway
    TOKEN=$(nigh token create reader --scope read)
}

# overview QUERY JQ
overview() {
    http 200 GET "/v1/overview?$1"
    holds "$2" "$T/body"
}

@test "the overview has the nearest jobs first, in pages and by subject" {
    serve
    submit --for bob -- true
    nigh wait 1
    nigh drain
    submit --for alice -- true
    submit --for bob --name report -- true
    submit --for alice -- echo a b
    context bob in
    overview '' '[.queued[].title] == ["report", "true", "echo a b"] and [.ended[].id] == [1]
        and [.subjects[] | [.subject, .jobs.queued]] == [["bob", 1], ["alice", 2]]'
    overview 'subject=alice&offset=1&limit=1' \
        '[.queued[].id] == [4] and .counts.queued == 2 and .counts.ended == 0 and .counts.subjects == 1'
    overview subject=bob '.counts.ended == 1'
    http 400 GET '/v1/overview?limit=201'
    TOKEN=$(nigh token create narrow --scope read --for alice)
    overview '' '[.queued[].id] == [2, 4] and .ended == [] and [.subjects[].subject] == ["alice"]'
}

@test "spans follow a job, outlast the agent, and are bounded" {
    serve
    submit_held --for alice
    started 1
    context alice out
    context alice in
    stop_agent KILL
    start_agent
    overview '' '.started[0] | [.spans[][0]][-3:] == ["running", "frozen", "running"]
        and [.window[][0]] == ["distant", "out", "in"] and .spans[-2][1] >= .window[1][1]'
    for _ in {1..40}; do
        context alice out
        context alice in
    done
    release 1
    nigh wait 1
    overview '' '.ended[0].spans | map(.[0] | select(. != "queued")) | .[0] == "unknown" and length == 65'
}

@test "a user's overview has nothing of anybody else's" {
    share_programs
    serve
    submit --for alice -- true
    nigh wait 1
    submit_held --for alice
    as_user 4001 "${GROUPS[0]}" nigh submit --for bob -- true
    TOKEN=$(as_user 4001 "${GROUPS[0]}" nigh token create reader --scope read)
    overview '' '[(.started + .queued + .ended)[].id] == [3] and [.subjects[].subject] == ["bob"]'
    overview search=1 '.counts.ended == 0'
    http 403 GET '/v1/overview?uid=0'
}

# finds TEXT IDS [QUERY]
finds() {
    overview "search=$(jq -rn --arg text "$1" '$text | @uri')&${3-}" "[(.started + .queued + .ended)[].id] | sort == $2"
}

@test "a search takes ids and plain text, in unfinished and ended jobs alike, and no more than a token may see" {
    serve
    nigh drain
    submit --name 'Größe ΟΔΟΣ 100%' --for alice -- true
    submit --name a_b --env 'name=hush "name":"hush"' -- sh -c 'echo "it" 日本語 😀' $'\xff'
    submit --name axb --for bob -- echo 1 '\n'
    submit --array 5-7 --for bob --name sweep -- true
    local narrow reader=$TOKEN list
    narrow=$(nigh token create narrow --scope read --for alice)
    for list in queued ended; do
        [[ $list == queued ]] || nigh cancel 1-7 >/dev/null
        finds ' GRÖßE οδος ' '[1]'
        finds % '[1]'
        finds _ '[2]'
        finds '"IT" 日本語 😀' '[2]'
        finds "sh -c 'echo \"it" '[2]'
        finds '\n' '[3]'
        finds hush '[]'
        finds argv '[]'
        overview search=1 "[.${list}[] | [.id, .named]] == [[1, true], [3, false]]"
        finds '#3' '[3]'
        finds 4_6 '[6]' fold=true
        finds 4_8 '[]'
        finds 4 '[5, 6, 7]'
        finds '' '[5, 6, 7]' array=4
        finds b '[3]' subject=bob
        overview 'search=sweep&fold=true' '[(.queued + .ended)[].fold.jobs] == [3]
            and .counts.queued + .counts.ended == 3 and .rows.queued + .rows.ended == 1'
        TOKEN=$narrow
        finds e '[1]'
        finds '#3' '[]'
        finds 4_6 '[]'
        finds '' '[]' array=4
        TOKEN=$reader
    done
    overview 'states=%5B%22failed%22%5D' '.counts.ended == 0'
    overview 'states=%5B%22cancelled%22%5D&offset=4' '.counts.ended == 6 and (.ended | length) == 2'
    nigh service add web --for alice -- sleep 1000
    nigh service add wiki --for bob -- sleep 1000
    TOKEN=$narrow
    finds '' '[1, 8]'
    finds '#9' '[]' services=true
    http 200 GET /v1/status
    holds '.jobs.queued == 1 and .jobs.cancelled == 1' "$T/body"
    http 400 GET "/v1/overview?search=$(printf 'x%.0s' {1..1001})"
}
