#!/usr/bin/env bats
# What the OwnTracks app sends in HTTP mode.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

# start_phone [TOKEN_OPTION...]
start_phone() {
    start_agent
    PASSWORD=$(nigh token create phone --scope context "$@")
    NOW=$((EPOCHSECONDS - 3600))
    start_gateway
}

# post BODY [CURL_OPTION...]
post() {
    http 200 POST /owntracks -u "ann:$PASSWORD" -H 'Content-Type: application/json' -d "$@"
    same "$(<body)" '[]'
}

# send TYPE SECONDS FIELDS [CURL_OPTION...]
send() {
    post "{\"_type\":\"$1\",\"tid\":\"aa\",\"tst\":$((NOW + $2)),$3}" "${@:4}"
}

# knows SUBJECT JQ: holds of its context.
knows() {
    nigh context show "$1" --json | holds "[.. | .context? // empty][0] | $2"
}

@test "a fix becomes context, with or without its optional parts" {
    start_phone
    send location 0 '"lat":48.85,"lon":2.29'
    knows ann '.location == "48.85,2.29,0m" and .place == "elsewhere"'
    send location 1 '"lat":48.85,"lon":2.29,"acc":20.0,"vel":50,"cog":90,"batt":81.0,"conn":"w",
        "inregions":["Office","Paris, France"],"motionactivities":["automotive"]'
    knows ann '.location == "48.85,2.29,20m,50,90" and .place == "Office,Paris  France"
        and .["env.battery"] == "81" and .["env.network"] == "wifi" and .["env.motion"] == "automotive"'
    send location 2 '"lat":51.4779,"vel":5,"acc":0.0'
    knows ann '.location == "51.4779,0,0m"'
    post "{\"_type\":\"location\",\"lat\":1,\"lon\":2,\"vel\":-1,\"tst\":$((NOW + 3)).0}"
    knows ann '.location == "1,2,0m"'
}

@test "messages that are late, repeated or out of order are judged by their time, and silence is not absence" {
    start_phone
    submit_held --for ann --when place=Office
    send transition 900 '"event":"enter","desc":"Office","wtst":1770000000,"acc":20'
    eventually job 1 '.proximity == "in"'
    send transition 800 '"event":"leave","desc":"Office"'
    knows ann '.place == "Office"'
    send transition 1000 '"event":"leave","desc":"Office"'
    send transition 900 '"event":"enter","desc":"Office"'
    eventually job 1 '.proximity == "out"'
    send location 1200 '"lat":2,"lon":2'
    send location 1200 '"lat":2,"lon":2'
    send location 1100 '"lat":1,"lon":1'
    knows ann '.location == "2,2,0m"'
}

@test "what cannot be used is acknowledged, with the cause, and changes nothing" {
    start_phone
    post ''
    post '{"_type":"waypoint"}'
    post '{"_type":"location","lat":1,"lon":1}'
    grep '^Nigh-Ignored: tst' head
    send location 0 '"lat":91,"lon":1,"batt":5'
    grep '^Nigh-Ignored: .*latitude' head
    knows ann 'keys == ["proximity"]'
}

@test "the subject comes from the token, whatever the message says" {
    start_phone --for ben
    send location 0 '"lat":1,"lon":1,"topic":"owntracks/cy/phone"' -H 'X-Limit-U: cy'
    knows ben '.location'
    knows ann '.location == null'
    knows cy '.location == null'
    http 401 POST /owntracks -d ''
    grep -i '^www-authenticate: Basic' head
}

@test "a mode switch is no part of a region's name" {
    start_phone
    submit_held --for ann --when place=Office
    send transition 0 '"event":"enter","desc":"Office"'
    send location 0 '"lat":1,"lon":1,"inregions":["Office|1|2","Town|-1|0"]'
    knows ann '.place == "Office,Town"'
    job 1 '.proximity == "in"'
    send location 1 '"lat":1,"lon":1,"inregions":["Bar|Grill"]'
    knows ann '.place == "Bar|Grill,Bar"'
}

@test "a transition leaves the regions that overlap alone" {
    start_phone
    send location 0 '"lat":1,"lon":1'
    send transition 1 '"event":"enter","desc":"Campus"'
    send transition 2 '"event":"enter","desc":"Office"'
    knows ann '.place == "Campus,Office"'
    send transition 3 '"event":"leave","desc":"Office"'
    knows ann '.place == "Campus"'
    send transition 4 '"event":"leave","desc":"Campus"'
    knows ann '.place == "elsewhere"'
}

@test "news that comes with an old fix counts from when it was made" {
    start_phone
    send location 100 '"lat":2,"lon":2,"t":"p"'
    send transition 0 "\"created_at\":$((NOW + 200)),"'"event":"enter","desc":"Desk"'
    knows ann '.place == "Desk"'
    send location 0 "\"created_at\":$((NOW + 200)),"'"lat":1,"lon":1,"batt":50,"inregions":["Desk","Office"]'
    knows ann '.place == "Desk,Office" and .["env.battery"] == "50" and .location == "2,2,0m"'
}

@test "a speed with no course is not a journey north" {
    start_phone
    submit_held --for ann --when location=50.1,10,100m
    send location 0 '"lat":50,"lon":10,"vel":120'
    job 1 '.proximity == "distant"'
    send location 1 '"lat":50,"lon":10,"vel":120,"cog":0'
    job 1 '.proximity == "near"'
}

@test "the fix of a message with a large photo is used, and nothing is refused for good that can wait" {
    start_phone
    {
        printf '{"_type":"location","poi":"a \\"b\\\\","image":"'
        seq 900000 | base64 -w0 | sed 's|A|\\/|g'
        printf '","lat":3,"lon":4,"tst":%d}' "$NOW"
    } >photo
    post @photo
    knows ann '.location == "3,4,0m"'
    jq -nc '{_type: "waypoints", waypoints: [range(30000)]}' >many
    post @many
    grep '^Nigh-Ignored: .*too large' head
    start_gateway --rate 1
    curl -s --noproxy '*' -u "ann:$PASSWORD" -d '' -o /dev/null -w '%{http_code}\n' "$GATEWAY_URL/owntracks?[1-100]" >codes
    grep -q 503 codes
    not grep -q 429 codes
}
