#!/usr/bin/env bats
# The programs in examples/, run as docs/examples.md has them.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

EXAMPLES=$CHECKOUT/examples
PATH=$PROGRAMS:$PATH

commit() {
    echo "$1" >version
    git add version
    git -c user.name=test -c user.email=test@example.org commit -qm "$1"
}

serve_tabs() {
    background "$EXAMPLES/tabs" "$@" >url 2>requests
    eventually test -s url
    URL=$(<url)
}

request() {
    curl -fsS --noproxy '*' -X "$1" "$URL$2" "${@:3}"
}

@test "a report is prepared before the meeting, and announced when it begins" {
    start_agent
    mkdir data
    seq 10000 >data/large
    write_meeting '+4 seconds'
    "$EXAMPLES/meeting-report" work.ics Storage data
    eventually grep -qx 'meeting report is ready' announcements.txt
    grep data/large report.txt
    job 1 '.state == "done" and .in_at != null'
}

@test "the tab that is looked at gets the CPU, and a closed one's job is cancelled" {
    start_agent
    serve_tabs --limit 1000000000
    request GET / | grep visibilitychange
    first=$(request POST /tabs | jq -r .tab) second=$(request POST /tabs | jq -r .tab)
    request POST "/tabs/$second/in"
    job 1 '.weight == 10'
    job 2 '.weight == 1000'
    request POST "/tabs/$first/closed"
    eventually state cancelled 1
    refused 404 request POST "/tabs/$first/in"
    refused 403 request POST /tabs -H 'Origin: http://example.org'
}

@test "a tab gets its result" {
    start_agent
    serve_tabs --limit 100
    tab=$(request POST /tabs | jq -r .tab)
    nigh wait 1
    request GET "/tabs/$tab" | holds '.result == "25 primes below 100\n"'
}

@test "a new commit cancels the build of the one before, on its branch alone" {
    start_agent
    git init -q -b main repository
    cd repository
    build=(sh -c "cat version; exec '$WORKLOAD' hold '$T/release.all'")
    commit one
    git branch other
    "$EXAMPLES/build-queue" main "${build[@]}"
    "$EXAMPLES/build-queue" other "${build[@]}"
    eventually logged 1 one
    commit two
    "$EXAMPLES/build-queue" main "${build[@]}"
    eventually state cancelled 1
    release all
    nigh wait 2 3
    logged 3 two
    refused 'no branch' "$EXAMPLES/build-queue" mian true
}
