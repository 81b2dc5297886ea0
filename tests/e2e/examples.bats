#!/usr/bin/env bats
# The programs in examples/, run as their opening comments say.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

EXAMPLES=$CHECKOUT/examples
PATH=$PROGRAMS:$PATH

commit() {
    echo "$1" >version
    git add version
    git -c user.name=test -c user.email=test@example.org commit -qm "$1"
}

# The app has no PATH on which it could find nigh.
serve_tabs() {
    start_agent
    start_gateway
    eval "$(/usr/bin/python3 "$EXAMPLES/tabs" --help | sed -n '/^    nigh template/,/^    export/p')"
    background PATH=/nowhere /usr/bin/python3 "$EXAMPLES/tabs" --gateway "$GATEWAY_URL" >url 2>requests
    eventually test -s url
    URL=$(<url)
}

open_tab() {
    curl -fsS --noproxy '*' "$URL$1" "${@:2}"
}

queued_are() {
    nigh status --json | holds ".jobs.queued == $1"
}

@test "a report is prepared before the meeting, and announced when it begins" {
    start_agent
    mkdir data
    seq 10000 >data/large
    write_meeting "+$((4 * SLOWNESS)) seconds"
    "$EXAMPLES/meeting-report" work.ics Storage data
    eventually grep -qx 'meeting report is ready' announcements.txt
    grep data/large report.txt
    job 1 '.state == "done" and .in_at != null'
}

@test "a closed tab's job stops using CPU and a reload resumes it, and 300 tabs each get their own result" {
    serve_tabs
    open_tab / | grep '<form'
    refused 403 open_tab '/primes?limit=5' -H 'Sec-Fetch-Site: cross-site'
    refused 400 open_tab '/primes?limit=1'
    local slow=(curl -s --noproxy '*' "$URL/primes?limit=1000000000") cgroup used
    background "${slow[@]}"
    eventually state running 1
    kill "$CHILD"
    eventually frozen_is 1 1
    cgroup=$(field 1 cgroup) used=$(cpu_usec "$cgroup")
    same "$(open_tab '/primes?limit=100')" '25 primes up to 100'
    same "$(cpu_usec "$cgroup")" "$used"
    background "${slow[@]}"
    eventually cpu_reaches "$cgroup" $((used + 1000))
    job 1 '.state == "running" and .need == "in"'
    nigh cancel 1

    # shellcheck disable=SC2016 # The job's shell expands them.
    nigh template add primes --replace --param limit=integer -- sh -c 'echo "for $0" >"$NIGH_RESULT"' '{limit}'
    nigh drain
    printf '/primes?limit=%d\n' {101..400} >paths
    background /usr/bin/python3 "$CHECKOUT/tests/e2e/crowd.py" "$URL" <paths >answers
    eventually queued_are 300
    nigh drain --off
    child_exits 0
    sed -E 's/.*=(.*)/& 200 for \1/' paths | diff - answers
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

write_sounds() {
    python3 - "$@" <<'END'
import sys, wave
for name in sys.argv[1:]:
    with wave.open(name, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(256)) * 64)
END
}

@test "a customer's upload is transcoded ahead of another's backlog" {
    start_agent --slots 1 --policy adaptive
    mkdir large small
    write_sounds large/{1..20}.wav "small/-it's a \"demo\".WAV"
    submit_held
    "$EXAMPLES/transcode" large large
    upload=$("$EXAMPLES/transcode" small small)
    release 1
    nigh wait --account large
    nigh wait "$upload"
    flac --silent --test large/{1..20}.flac "small/-it's a \"demo\".flac"
    nigh list --kind transcode --state 'done' --json | holds 'sort_by(.started_at)[:3] | any(.account == "small")'
    nigh bill --by account --json | holds '.rows | map([.account, .attempts]) == [["large", 20], ["small", 1]]'
}

@test "a sweep takes turns on the lab's GPUs, and can be changed" {
    cp "$EXAMPLES/lab.conf" nighd.conf
    start_agent --slots 8 --policy adaptive
    cat >train <<'END'
#!/bin/sh
echo "rate $1 on $CUDA_VISIBLE_DEVICES"
exec "$WORKLOAD" hold "release.$NIGH_JOB_ID"
END
    chmod +x train
    "$EXAMPLES/sweep" rates ./train 0.1 0.01 0.001 0.0001
    eventually logged 2 'rate 0.01 on 1'
    nigh set 4 --priority 1
    release 2
    eventually logged 4 'rate 0.0001 on 1'
    nigh cancel --name rates --state queued
    state cancelled 3
    state running 1 4
    nigh rerun 3
    release 1
    eventually logged 5 'rate 0.001 on 0'
}

@test "a pipeline deploys what passed, one at a time, and leaves no clone" {
    configure resources deploy=1
    start_agent
    git init -q -b main shop
    mkdir shop/ci
    printf '#!/bin/sh\ngrep good version\n' >shop/ci/test
    printf '#!/bin/sh\ncat version\nexec "%s" hold "%s"\n' "$WORKLOAD" "$T/release.all" >shop/ci/deploy
    chmod +x shop/ci/*
    git -C shop add ci
    for version in good bad good-too; do
        (cd shop && commit "$version")
        "$EXAMPLES/pipeline" shop shop
        [[ $version != good ]] || eventually logged 2 good
    done
    nigh wait 5
    eventually state cancelled 4
    state queued 6
    nigh cancel 2
    eventually logged 6 good-too
    release all
    nigh wait 6
    eventually not compgen -G 'clone.*'
}
