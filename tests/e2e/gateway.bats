#!/usr/bin/env bats
# The HTTP interface.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

SCOPES=read,context,start,control,metrics

start_all() {
    start_agent
    TOKEN=$(nigh token create all --scope "$SCOPES")
    start_gateway "$@"
}

# The routes that need a token, for job 1 and the names `it`.
guarded_routes() {
    jq -r '.paths | to_entries[] | .key as $path | .value | to_entries[] | select(.value.security != [])
        | "\(.key | ascii_upcase) \($path | sub("{id}"; "1") | sub("{.*}"; "it"))"' "$CHECKOUT/src/gateway/openapi.json"
}

# attempt STATUS VERB PATH TOKEN: a request that would do its work with the right token.
attempt() {
    local options=()
    case $3 in
    /owntracks) options=(-d '{"_type":"transition","event":"enter","desc":"x","tst":1}' ${4:+-u "it:$4"}) ;;
    */context) options=(-d '{"context":{"place":"x"}}') ;;
    esac
    TOKEN=$([[ $3 == /owntracks ]] || echo "$4") http "$1" "$2" "$3" "${options[@]}"
}

@test "the OpenAPI file has the routes, with their scopes, keys and answers, and no others" {
    start_all
    TOKEN='' http 200 GET /openapi.json
    diff <("$PROGRAMS/nigh-gateway" --routes) \
        <(jq -r '.paths | to_entries[] | "\(.value | keys[] | ascii_upcase) \(.key)"' body)
    # shellcheck disable=SC2016 # The job's shell expands it.
    submit --for it --account acme -- sh -c 'echo made | tee "$NIGH_RESULT"'
    nigh context set it proximity=in
    nigh wait 1
    nigh drain
    submit -- true
    nigh template add it --allow delay=1h -- true
    local scope others
    for scope in ${SCOPES//,/ }; do
        others=,$SCOPES
        others=${others/,$scope/}
        printf '"%s": "%s", ' "$scope" "$(nigh token create "$scope" --scope "$scope")" \
            "-$scope" "$(nigh token create "not-$scope" --scope "${others#,}")"
    done >tokens
    /usr/bin/python3 "$CHECKOUT/tests/e2e/openapi.py" "$GATEWAY_URL" "$CHECKOUT/src" <<<"{$(<tokens) \"all\": \"$TOKEN\"}"
}

@test "a missing, wrong, revoked or other user's token gets nowhere, on every route" {
    share_programs
    start_agent --group 61000
    start_gateway --rate 10000
    submit_held --for it --name secret --result starts
    nigh context set it place=secret
    nigh template add it -- echo secret
    started 1
    local revoked other verb path token
    revoked=$(nigh token create old --scope "$SCOPES")
    nigh token revoke old
    other=$(as_user 61001 61000 nigh token create other --scope "$SCOPES")
    guarded_routes >routes
    (($(wc -l <routes) >= 20))
    while read -r verb path; do
        for token in '' "${other%????}0000" "$revoked"; do
            attempt 401 "$verb" "$path" "$token"
        done
        case $path in
        /v1/jobs/1* | /v1/templates/it/*) attempt 404 "$verb" "$path" "$other" ;;
        /v1/events) attempt 200 "$verb" "$path?after=0" "$other" ;;
        *) attempt 200 "$verb" "$path" "$other" ;;
        esac
        not grep -E 'secret|"uid": ?0' body
    done <routes
    TOKEN=$other http 403 GET '/v1/subjects?uid=0'
    nigh list --json | holds 'length == 1'
    job 1 '.paused == false and .ended_at == null'
    nigh context show it --json | grep -q secret
}

@test "a caller starts a template once, steers it, and reads its log and result" {
    start_all
    # shellcheck disable=SC2016 # The job expands it.
    nigh template add greet --param who=text --result 'a";<b>.html' -- sh -c 'echo "$0" | tee a\"\;\<b\>.html' '{who}'
    for _ in 1 2; do
        http 200 POST /v1/templates/greet/jobs -H 'Idempotency-Key: k' -d '{"parameters":{"who":"<script>"}}'
        holds '.id == 1' body
    done
    http 400 POST /v1/templates/greet/jobs -d '{"argv":["true"]}'
    nigh wait 1
    http 200 GET /v1/jobs/1/logs -H 'Accept: text/plain'
    same "$(<body)" '<script>'
    grep -i '^content-type: text/plain' head
    grep -i '^x-content-type-options: nosniff' head
    http 200 GET /v1/jobs/1/result
    same "$(<body)" '<script>'
    grep -F 'attachment; filename="a___b_.html"' head
    submit_held
    http 200 POST /v1/jobs/2/cancel
    eventually state cancelled 2
    http 200 GET '/v1/jobs?ids=2,9'
    holds '[.jobs[].id] == [2]' body
    http 200 PUT /v1/subjects/a%2Fb%20c/context -d '{"context":{"proximity":"in"}}'
    holds '.subject == "a/b c"' body
    http 200 GET /v1/subjects/7
    holds '.subjects[0].subject == "7"' body
    http 200 GET /metrics
    promtool check metrics <body
}

@test "a bad request is told its cause" {
    start_all
    http 400 PUT /v1/subjects/a/context -d '{"context":'
    holds '.error | test("the body")' body
    http 400 GET /v1/jobs/x
    holds '.error | test("not a job id")' body
    http 400 GET '/v1/jobs?colour=%ff'
    holds '.error | test("colour")' body
    http 405 GET /v1/jobs/1/cancel
    http 404 GET /../Makefile --path-as-is
    head -c 70000 /dev/zero >large
    http 413 PUT /v1/subjects/a/context --data-binary @large -H 'Expect: 100-continue'
    http 413 PUT /v1/subjects/a/context --data-binary @large -H 'Transfer-Encoding: chunked'
    TOKEN=$(nigh token create narrow --scope metrics) http 403 GET /v1/jobs
}

@test "another site gets no way in" {
    start_all --host nigh.example
    local header token=$TOKEN
    for header in 'Host: evil.example' 'Host: localhost.evil.example' 'Origin: http://evil.example' 'Origin: null' \
        'Origin: http://127.0.0.1:1' 'Sec-Fetch-Site: cross-site' 'Sec-Fetch-Site: same-site'; do
        http 403 GET /v1/jobs -H "$header" -H 'Sec-Fetch-Dest: document'
        TOKEN='' http 403 POST /owntracks -u "me:$token" -H "$header"
    done
    TOKEN='' http 401 GET /v1/jobs -u "me:$token"
    http 200 GET /v1/jobs -H "Origin: $GATEWAY_URL" -H 'Sec-Fetch-Site: same-origin'
    http 200 GET /v1/jobs -H 'Host: nigh.example'
    http 200 GET / -H 'Sec-Fetch-Site: cross-site' -H 'Sec-Fetch-Dest: document'
    cmp body "$CHECKOUT/web/index.html"
    grep -i "^content-security-policy: default-src 'none'" head
    not grep -iE '^(set-cookie|access-control)' head
}

@test "events stream across the agent's restart, until the token is revoked" {
    start_all
    background curl -sN --noproxy '*' -H "Authorization: Bearer $TOKEN" -H 'Accept: text/event-stream' \
        "$GATEWAY_URL/v1/events" >stream
    eventually test -s stream
    context ann in
    eventually grep -q '^data: .*"ann"' stream
    stop_agent TERM
    http 503 GET /v1/status
    start_agent
    context ben in
    eventually grep -q '^data: .*"ben"' stream
    grep '"missed"' stream
    nigh token revoke all
    context cy in
    child_exits 0
    grep -x 'event: error' stream
    not grep '"cy"' stream
}

@test "a long poll waits for an event, and those who wait are limited until they leave" {
    start_all
    local waiters=()
    for _ in {1..8}; do
        background curl -sN --noproxy '*' -H "Authorization: Bearer $TOKEN" -H 'Accept: text/event-stream' \
            "$GATEWAY_URL/v1/events" >"stream.${#waiters[@]}"
        eventually test -s "stream.${#waiters[@]}"
        waiters+=("$CHILD")
    done
    http 429 GET /v1/events
    kill "${waiters[@]}"
    context ann in
    eventually http 200 GET '/v1/events?after=0'
    background curl -s --noproxy '*' -H "Authorization: Bearer $TOKEN" \
        "$GATEWAY_URL/v1/events?after=$(jq .next body)" >polled
    context ben in
    child_exits 0
    holds '[.events[].subject] == ["ben"]' polled
}

@test "a request that never ends holds nobody up and is cut off, and a flood is slowed" {
    start_all --idle 1s --rate 2
    local slow
    exec {slow}<>"/dev/tcp/127.0.0.1/${GATEWAY_URL##*:}"
    printf 'GET / HTTP/1.1\r\nX: ' >&"$slow"
    http 200 GET /v1/status
    # shellcheck disable=SC2016 # The inner shell expands it.
    exits 0 timeout "$PATIENCE" bash -c 'trap "" PIPE; while printf x; do sleep 0.1; done >&"$0"' "$slow"
    curl -s --noproxy '*' "$GATEWAY_URL/v1/whoami?[1-100]" | grep -m1 'may make 2 a second'
}

@test "it gives up root, needs TLS beyond loopback, and stops cleanly while a request waits" {
    refused 'needs --tls-cert' "$PROGRAMS/nigh-gateway" --listen 0.0.0.0:0 --socket "$T/none"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=nigh \
        -addext subjectAltName=IP:127.0.0.1
    start_all --tls-cert cert --tls-key key
    [[ $GATEWAY_URL == https://* ]]
    http 200 GET /v1/whoami --cacert cert
    not grep -P '^Uid:.*\t0\b' "/proc/$GATEWAY/status"
    grep -P '^CapPrm:\t0+$' "/proc/$GATEWAY/status"
    background curl -sN --noproxy '*' --cacert cert -H "Authorization: Bearer $TOKEN" \
        -H 'Accept: text/event-stream' "$GATEWAY_URL/v1/events" >stream
    eventually test -s stream
    kill -TERM "$GATEWAY"
    child_exits 0 "$GATEWAY"
}

@test "nigh web opens a browser without showing the token, and takes everything back on Ctrl-C" {
    start_agent
    mkdir bin
    printf '#!/bin/sh\necho "$@" >%s/opened\n' "$T" >bin/xdg-open
    chmod +x bin/xdg-open
    background PATH="$T/bin:$PATH" DISPLAY=:0 XDG_RUNTIME_DIR="$T" "$PROGRAMS/nigh" web >url
    eventually test -s opened
    local url page
    url=$(<url) page=$(<opened)
    GATEWAY_URL=${url%/#*} TOKEN=${url#*=}
    same "$(stat -c %a "$page")" 600
    grep -F "$url" "$page"
    [[ $(ps -o args= --ppid "$CHILD") != *"$TOKEN"* ]]
    http 200 GET /v1/jobs
    kill -INT "$CHILD"
    child_exits 0
    [[ ! -e $page ]]
    nigh token list --json | holds 'length == 0'
    exits 7 curl -s --noproxy '*' "$GATEWAY_URL"
}

@test "an agent with no group is open to the gateway, and to nothing else of its account" {
    share_programs
    configure agent 'gateway-user = nobody'
    GROUP_OPTION=()
    start_agent
    background "$PROGRAMS/nigh" web >url
    eventually test -s url
    local url
    url=$(<url)
    GATEWAY_URL=${url%/#*} TOKEN=${url#*=}
    http 200 GET /v1/jobs
    refused 'only WithToken' as_user "$(id -u nobody)" "$(stat -c %g "$NIGH_SOCKET")" nigh list
}

@test "a job has every key that the OpenAPI file gives it" {
    start_all
    submit --account acme -- true
    http 200 GET /v1/jobs/1
    holds "$(jq -c '.components.schemas.Job.properties | keys' "$CHECKOUT/src/gateway/openapi.json") - keys == []" body
}
