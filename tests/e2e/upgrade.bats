#!/usr/bin/env bats
# Upgrades with jobs under way: from the first release, and from this build to the next.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

RELEASE=${NIGH_RELEASE:-$CHECKOUT/build/release/programs}
BUILT=$PROGRAMS

# As a package does, it puts new files in the place of those that are running.
install_from() {
    PROGRAMS=$T/installed
    mkdir -p "$PROGRAMS"
    cp -rL --remove-destination "$1"/{nigh,nighd,nigh-*,policies} "$PROGRAMS"
}

need_release() {
    [[ -d $RELEASE ]] || skip "needs the first release, which scripts/build-release builds where it can"
}

upgrade() {
    install_from "$BUILT"
    stop_agent TERM
    start_agent
}

keeper_is_current() {
    find_keeper && [[ /proc/$KEEPER/exe -ef $PROGRAMS/nigh-keeper ]] &&
        nigh status --json | holds '.keeper_outdated == null'
}

# It counts until it is released, and then exits with 7.
submit_counter() {
    submit_script "$@" <<'END'
echo $NIGH_JOB_ID >>starts
i=0
until test -e release.$NIGH_JOB_ID; do echo $((i += 1)); sleep 0.02; done
echo $i >count.$NIGH_JOB_ID
exit 7
END
}

counted_whole() {
    exits 7 nigh wait "$1"
    cmp <(nigh logs "$1") <(seq "$(cat "count.$1")")
}

submit_short_jobs() {
    seq "$1" | nigh submit --each - --kind short -- sh -c 'echo $NIGH_JOB_ID >>starts; echo "ran $NIGH_JOB_ID"' sh {}
}

all_ran_once() {
    nigh wait --kind short
    for id in $(nigh list --ids --kind short); do
        same "$(cat "state/logs/$id.log")" "ran $id"
    done
    same "$(sort -n starts)" "$(nigh list --ids)"
}

@test "two upgrades under load lose no job, status or line, and the second keeper takes over in place" {
    need_release
    install_from "$RELEASE"
    start_agent --slots 3
    old=$KEEPER
    submit_counter
    submit_counter --for alice
    started 1
    started 2
    context alice out
    submit --after-any 1 -- sh -c 'echo $NIGH_JOB_ID >>starts'
    submit_short_jobs 40
    upgrade
    same "$KEEPER" "$old"
    state running 1
    state frozen 2
    state queued 3
    nigh status | grep '^Keeper .*drain --wait'
    nigh wait --kind short
    refused 'too old.*drain --wait' nigh submit --stdin starts -- cat
    submit --timeout 100ms -- sh -c 'echo $NIGH_JOB_ID >>starts; exec sleep 999'
    exits 143 nigh wait "$JOB"

    context alice in
    release 1 2
    counted_whole 1
    counted_whole 2
    nigh wait 3
    eventually keeper_is_current
    process_ended "$old"

    submit_counter
    running=$JOB
    submit_counter --for alice
    frozen=$JOB
    started "$running"
    started "$frozen"
    context alice out
    keeper=$KEEPER pid=$(field "$running" pid)
    submit_short_jobs 40
    upgrade
    keeper_is_current
    same "$KEEPER" "$keeper"
    job "$running" ".state == \"running\" and .pid == $pid"
    frozen_is 1 "$frozen"
    context alice in
    release "$running" "$frozen"
    counted_whole "$running"
    counted_whole "$frozen"
    all_ran_once
}

@test "the released keeper is replaced between two jobs of a serial queue, or by drain --wait" {
    need_release
    for way in queue drain; do
        install_from "$RELEASE"
        start_agent --slots 1
        submit_held --cleanup 'sleep 0.3; echo swept'
        first=$JOB
        submit_held
        started "$first"
        upgrade
        refused 'keeper is too old .*.nigh drain --wait' nigh service add web -- sleep 1000
        if [[ $way == drain ]]; then
            nigh drain
            release "$first"
            nigh drain --wait
            keeper_is_current
            nigh drain --off
        else
            nigh set "$JOB" --name second
            release "$first"
        fi
        started "$JOB"
        release "$JOB"
        nigh wait --all
        eventually keeper_is_current
        job "$first" '.cleanup_outcome.state == "done"'
        end_agent
        discard_state
        rm -r starts release.*
    done
}

@test "a keeper's successor has its exit statuses, timeouts, strays and counts" {
    install_from "$BUILT"
    configure agent stop-grace=1h
    start_agent --slots 6
    before=$(holdings)
    submit -- sh -c '$WORKLOAD hold ended; echo last words; exit 5'
    submit -- sh -c '$WORKLOAD send 8; echo sent; $WORKLOAD hold go; $WORKLOAD send 8'
    submit -- sh -c '(until test -e go; do sleep 0.1; done; echo finished) &'
    submit --timeout 5s -- sleep 999
    background "$PROGRAMS/nigh" run -- sh -c '$WORKLOAD hold go; echo attached; exit 3' >attached
    eventually logged 2 sent
    eventually state running 1 5
    submit -- sh -c 'trap "" TERM; echo deaf; $WORKLOAD hold go'
    eventually logged 6 deaf
    nigh cancel 6
    pid=$(field 1 pid)
    stop_agent TERM
    touch ended
    eventually process_ended "$pid"
    install_from "$BUILT"
    start_agent
    keeper_is_current
    touch go
    exits 5 nigh wait 1
    logged 1 'last words'
    nigh wait 2 3
    job 2 '.usage | .source != "ebpf" or (.net_tx_bytes >= 16 * 1048576 and .net_tx_bytes < 20 * 1048576)'
    same "$(field 2 usage.source)" "$(nigh status --json | jq -r .host.usage_source)"
    logged 3 finished
    exits 143 nigh wait 4
    exits 1 nigh wait 6
    state cancelled 6
    child_exits 3
    same "$(cat attached)" attached
    eventually holdings_are "$before"
}

@test "a keeper stays as it is, with its jobs, if the new program is broken" {
    install_from "$BUILT"
    start_agent
    submit_counter
    started 1
    stop_agent TERM
    cp --remove-destination /bin/false "$PROGRAMS/nigh-keeper"
    start_agent
    nigh status | grep '^Keeper .*could not replace itself'
    grep 'stays as it is' state/keeper.log
    upgrade
    keeper_is_current
    release 1
    counted_whole 1
}

# Prints "COMMAND PATH TYPE" for each value that is not null.
shapes() {
    local command words
    for command in list 'show 1' 'why 2' 'logs 1' 'wait 1' status doctor 'context show' 'context history alice' \
        'template list' 'template show greet' 'trigger list' 'token list' 'account list' 'resource list' 'pool list' \
        bill 'policy list' 'policy show' trace 'pause 2' 'resume 2' 'set 2 --name other' 'rerun 1' reload drain \
        'submit -- true' 'context set alice place=home' 'account set acme --weight 2' 'cancel 2' 'clean 1' \
        'events --no-follow --after 0'; do
        read -ra words <<<"$command"
        nigh --json "${words[@]}" >printed
        jq -r --arg command "$command" 'paths as $path | ($path | map(strings) | join(".")) as $name
            | "\($command) \($name)", (getpath($path) | values | "\($command) \($name) \(type)")' printed
    done | sort -u
}

@test "the JSON of every command keeps the release's keys and their types" {
    need_release
    configure resources gpu=1
    for programs in "$RELEASE" "$BUILT"; do
        install_from "$programs"
        start_agent
        nigh template add greet --param who=text -- echo '{who}'
        nigh trigger add arrive --template greet --for alice --on place=office --set 'who={place}'
        nigh token create phone --scope read
        submit --for alice --name first --account acme --resource gpu=1 --timeout 1h -- echo hello
        nigh wait 1
        submit_held --when place=lab --for alice
        started 2
        context alice in
        shapes >"shapes.$([[ $programs == "$BUILT" ]] && echo new || echo old)"
        end_agent
        discard_state
        rm -r starts
    done
    (($(wc -l <shapes.old) > 500))
    same "$(comm -23 shapes.old shapes.new)" ''
}

# thaws_lock_holder WAITER...
thaws_lock_holder() {
    rm -f held let-go
    context alice distant
    submit --for alice -- flock locked sh -c 'touch held; exec $WORKLOAD hold let-go'
    eventually test -e held
    context alice out
    touch let-go
    submit -- "$@"
    nigh wait "$JOB"
}

@test "the holder of a lock is thawed under the first release's keeper, and for a poller after a takeover" {
    need_release
    install_from "$RELEASE"
    start_agent
    submit_held
    started 1
    upgrade
    thaws_lock_holder flock locked true
    not keeper_is_current
    release 1
    eventually keeper_is_current
    need_host '.probes_error == null'
    submit_held
    started "$JOB"
    upgrade
    thaws_lock_holder sh -c 'until flock -n locked true; do sleep 0.1; done'
}
