#!/usr/bin/env bats
# What an app does over HTTP alone: start jobs, find them, wait for them and hang up.
# shellcheck disable=SC2016,SC2119,SC2030,SC2031 # the job's shell expands its variables, and each test has its own token

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

start_all() {
    start_agent "$@"
    TOKEN=$(nigh token create app --scope read,start,context)
    start_gateway
}

# start STATUS TEMPLATE BODY [PATTERN]: of the answer.
start() {
    http "$1" POST "/v1/templates/$2/jobs" -d "$3"
    grep -q -- "${4:-}" body || fail "$3: got $(<body)"
}

# lists QUERY IDS
lists() {
    http 200 GET "/v1/jobs?$1"
    same "$(jq -c '[.jobs[].id]' body)" "$2"
}

# await PATH [CURL_OPTION...]: in the background. Leaves the answer in `answer`, with its status last.
await() {
    background curl -s --noproxy '*' -w '%{http_code}' -H "Authorization: Bearer $TOKEN" "${@:2}" "$GATEWAY_URL$1" >answer
}

hang_up() {
    kill "${1:-$CHILD}"
    child_exits 143 "${1:-$CHILD}"
}

waits_are() {
    same "$(find "$T/state/open-waits" -type f | wc -l)" "$1"
}

# is ID PROXIMITY NEED STATE
is() {
    job "$1" ".proximity == \"$2\" and .need == \"$3\" and .state == \"$4\""
}

@test "a token sets only what the template allows, and finds jobs by their labels" {
    start_all
    nigh drain
    nigh template add closed -- true
    nigh template add open --allow 'account=pattern:c-[0-9]+' --allow priority=-5..5 --allow delay=1h --allow after -- true
    nigh template show open | grep -F 'priority=-5..5; delay=1h; after'
    refused 'expected account, priority' nigh template add bad --allow cpus -- true
    refused 'expected a range' nigh template add bad --allow priority=5 -- true
    local body
    for body in '"account": "c-1"' '"account_base64": "Yy0x"' '"priority": 0' '"delay": "1s"' '"after_any": [1]'; do
        start 403 closed "{$body}" --allow
    done
    start 403 open '{"account": "root"}' 'does not match'
    start 403 open '{"priority": 6}' '-5 to 5'
    start 403 open '{"delay": "2h"}' 'up to 1h'
    start 400 open '{"after": "1-9"}' 'list of ids'
    start 404 open '{"after": [9]}'
    TOKEN=$(nigh token create blind --scope start) http 403 POST '/v1/templates/open/jobs?wait=true'

    start 200 open '{"for": "bob", "account": null, "after": []}' '"id":1'
    start 200 open '{"for": "zoë \"z\"", "account": "c-7", "priority": -5, "delay": "30m", "after_failure": [1]}'
    job 2 '.account == "c-7" and .priority == -5 and .begin_at != null and .after_failure == [1]'
    same "$(nigh template start closed --account 7 --priority 9 --delay 1h --after 1 --after 2 --for ann)" 3
    job 3 '.account == "7" and .priority == 9 and .after == [1, 2]'

    local all=$TOKEN hidden
    TOKEN=$(nigh token create ann --scope read,start --for ann)
    start 404 open '{"after_start": [1]}'
    hidden=$(<body)
    start 404 open '{"after_start": [9]}'
    same "${hidden/job 1/job 9}" "$(<body)"
    start 200 open '{"after": [3]}'
    lists '' '[3,4]'
    http 403 GET '/v1/jobs?for=bob'

    TOKEN=$all
    nigh submit --array 1-2100 -- echo bob >/dev/null
    submit --for bob --name last -- true
    nigh cancel 4
    lists 'for=zo%C3%AB%20%22z%22' '[2]'
    lists account=7 '[3]'
    lists 'name=open&state=queued,running' '[1,2]'
    lists state=cancelled '[4]'
    lists 'name=open&limit=1&after=1' '[2]'
    holds '.next == 2' body
    lists 'for=bob&after=1' '[2106]'
    holds '.next == null' body
    http 400 GET '/v1/jobs?state=asleep'
}

@test "the last client to hang up puts its job out, and only that job, until later news" {
    start_all --slots 2
    submit_held --for ann
    submit_held --for ann
    local url='/v1/jobs/1/result?wait=true' first
    await "$url&hangup=keep"
    eventually waits_are 1
    hang_up
    eventually is 1 distant distant running
    TOKEN=$(nigh token create plain --scope read,start) await "$url"
    eventually waits_are 1
    hang_up
    eventually is 1 distant distant running

    await "$url"
    first=$CHILD
    await "$url"
    eventually waits_are 2
    hang_up "$first"
    eventually waits_are 1
    is 1 distant in running
    first=$CHILD
    background "$PROGRAMS/nigh" wait --needed 1
    eventually waits_are 2
    hang_up "$first"
    eventually is 1 out in running
    hang_up
    eventually frozen_is 1 1
    is 2 distant distant running
    nigh why 1 >explanation
    grep 'client that waited for it hung up' explanation
    grep 'cancelled in' explanation

    stop_agent KILL
    start_agent
    is 1 out out frozen
    context ann distant
    is 1 distant distant running
    stop_agent KILL
    start_agent
    is 1 distant distant running

    # A request outlasts the agent, and so does a hang-up. The gateway's own end is none.
    await '/v1/jobs/2/result?wait=true'
    first=$CHILD
    await "$url"
    eventually waits_are 2
    stop_agent KILL
    hang_up "$first"
    start_agent
    eventually job 2 '.proximity == "out"'
    is 1 distant in running
    kill "$GATEWAY"
    eventually is 1 distant distant running
}

@test "a reload resumes the job, a failure is explained, and a job that nobody comes back for is cancelled" {
    write_policy brief.conf "s/^grace = .*/grace = ${SLOWNESS}s/"
    start_all
    nigh template add page --param n=integer -- sh -c '$WORKLOAD hold release.$NIGH_JOB_ID; echo "$0" >"$NIGH_RESULT"; exit "$0"' '{n}'
    local url='/v1/templates/page/jobs?wait=true' page=(-d '{"parameters": {"n": 0}}' -H 'Idempotency-Key: a')
    await "$url" "${page[@]}"
    eventually is 1 distant in running
    hang_up
    eventually is 1 out out frozen
    await "$url" "${page[@]}"
    eventually is 1 distant in running
    release 1
    child_exits 0
    same "$(<answer)" $'0\n200'
    http 200 POST "$url" "${page[@]}"
    grep -i '^Nigh-Job: 1' head

    release 2
    http 409 POST "$url" -d '{"parameters": {"n": 3}}'
    holds '(.error | startswith("job 2 failed: ")) and .job.exit_code == 3' body
    http 400 GET '/v1/jobs/2/result?wait=true&hangup=never'

    submit_held
    await '/v1/jobs/3/result?wait=true'
    eventually waits_are 1
    hang_up
    eventually is 3 near near running
    nigh cancel 3

    nigh policy use "$T/brief.conf"
    page[3]='Idempotency-Key: b'
    await "$url" "${page[@]}"
    eventually is 4 distant in running
    hang_up
    eventually job 4 '.state == "cancelled" and (.reason | test("hung up"))'
    release 5
    http 200 POST "$url" "${page[@]}"
    grep -i '^Nigh-Job: 5' head
}

@test "a token's 1,024 waits end together with their own results, and leave other tokens their places" {
    start_all
    nigh drain
    seq 4 | jq -c '{argv: ["sh", "-c", "echo $NIGH_JOB_ID >$NIGH_RESULT"]}' | nigh submit --batch - >/dev/null
    local i crowd
    for i in {0..1023}; do
        echo "/v1/jobs/$((i % 4 + 1))/result?wait=true"
    done >paths
    background "TOKEN=$TOKEN" /usr/bin/python3 "$CHECKOUT/tests/e2e/crowd.py" "$GATEWAY_URL" <paths >answers
    crowd=$CHILD
    eventually waits_are 1024
    http 429 GET '/v1/jobs/1/result?wait=true'
    grep '1024 with one token' body
    http 200 GET /v1/jobs/1
    local other
    other=$(nigh token create other --scope read,start)
    head -n 512 paths >fewer
    background "TOKEN=$other" /usr/bin/python3 "$CHECKOUT/tests/e2e/crowd.py" "$GATEWAY_URL" <fewer >others
    eventually waits_are 1536
    TOKEN=$other http 429 GET '/v1/jobs/1/result?wait=true'
    grep "a user's tokens 1536 together" body
    TOKEN=$other http 200 GET /v1/jobs/1
    nigh drain --off
    child_exits 0
    head -n 512 paths | sed -E 's|/v1/jobs/(.)/.*|& 200 \1|' | diff - others
    child_exits 0 "$crowd"
    sed -E 's|/v1/jobs/(.)/.*|& 200 \1|' paths | diff - answers
}

@test "a hang-up puts out a job with conditions until they move it, and spares one that has just ended" {
    start_all
    nigh context set me place=office
    submit_held --when place=office
    await '/v1/jobs/1/result?wait=true'
    eventually waits_are 1
    hang_up
    eventually is 1 out out frozen
    nigh context set me activity=reading
    is 1 out out frozen
    nigh context set me place=home
    nigh context set me place=office
    eventually is 1 in in running

    # The gateway learns of the hang-up and of the end together.
    await '/v1/jobs/1/result?wait=true'
    eventually waits_are 1
    kill -STOP "$GATEWAY"
    hang_up
    release 1
    nigh wait 1
    kill -CONT "$GATEWAY"
    http 200 GET /v1/jobs/1
    holds '.state == "done" and .proximity == "in"' body
    same "$(rows_of abandoned)" 0
}

@test "connections without a token give way to those with one, and never end a wait" {
    start_agent
    TOKEN=$(nigh token create app --scope read,start)
    # Room for 48 connections, none of which is ended for being slow.
    GATEWAY_PREFIX=(prlimit --nofile=128)
    start_gateway --idle 1h
    submit -- sh -c '$WORKLOAD hold release.1; echo kept >"$NIGH_RESULT"'
    await '/v1/jobs/1/result?wait=true'
    eventually waits_are 1
    local i silent
    for i in {1..100}; do
        exec {silent}<>"/dev/tcp/127.0.0.1/${GATEWAY_URL##*:}"
        ((i % 2)) || printf 'GET / HTTP/1.1\r\nAuthorization: Bearer made-up\r\n' >&"$silent"
    done
    http 200 GET /v1/jobs/1
    release 1
    child_exits 0
    same "$(<answer)" $'kept\n200'
}

asked_at_least() {
    (($(grep -c asked fuse) >= $1))
}

@test "results and output files on a file system that hangs hold up no other request" {
    need_root
    mkdir mount lost
    background unshare --mount /usr/bin/python3 "$CHECKOUT/tests/e2e/hung_folder.py" "$T/mount" >fuse
    local server=$CHILD hung=/proc/$CHILD/root$T/mount i
    eventually grep -q mounted fuse
    start_all --slots 16
    submit --output lost/log -- true
    submit --output fine.log -- echo fine
    nigh wait 1 2
    rm -r lost
    ln -s "$hung" lost
    for i in {3..11}; do
        submit -- sh -c 'ln -s "$0" "$NIGH_RESULT"' "$hung/$i"
    done
    eventually asked_at_least 9
    { printf '/v1/jobs/%d/result?wait=true\n' {3..11}; printf '/v1/jobs/1/logs?offset=%d\n' {1..9}; } >paths
    background "TOKEN=$TOKEN" /usr/bin/python3 "$CHECKOUT/tests/e2e/crowd.py" "$GATEWAY_URL" <paths >answers
    eventually asked_at_least 10

    nigh template add quick -- sh -c 'echo quick >"$NIGH_RESULT"'
    http 200 POST '/v1/templates/quick/jobs?wait=true'
    same "$(<body)" quick
    http 200 GET /v1/jobs/2/logs -H 'Accept: text/plain'
    same "$(<body)" fine
    not test -s answers
    kill "$server"
    child_exits 0
    child_exits 143 "$server"
    same "$(grep -c ' 404 ' answers)" 18
}
