#!/usr/bin/env bats
# Following and steering a fleet's jobs: rights, paging, arrays, waits, events, the overview, and outages.

# shellcheck source=../e2e/fleet_views.bash
source "$BATS_TEST_DIRNAME/../e2e/fleet_views.bash"

setup_file() {
    fleet_setup
    host_make alder
    host_make birch
    echo 'cat:x:61004:61004::/:/bin/sh' >>"$FLEET/birch/passwd"
    echo 'cat:x:61004:' >>"$FLEET/birch/group"
    sed -i 's/^members:.*/&,cat/' "$FLEET/birch/group"
    FLEET_LEASE=3s fleet_start alder birch
}

is_empty() {
    local host
    for host in alder birch; do
        on "$host" cancel --all-users &>/dev/null || true
        on "$host" clean --all-users &>/dev/null || true
    done
    same "$(on alder list --json)$(on birch list --json)" '[][]'
}

teardown() {
    local file
    [[ -n ${BATS_TEST_COMPLETED-} ]] || fleet_logs
    for file in "$T"/*.pid; do
        [[ ! -e $file ]] || fleet_signal "$file" KILL
    done
    eventually is_empty
    sql 'DELETE FROM wait_marks'
}

lines_are() {
    same "$("${@:2}" | xargs)" "$1"
}

@test "filters, ranges and pages cover local ids and then the fleet's" {
    own=$(on ann@alder submit --local --hold --for me --name n -- true)
    a=$(on ann@alder submit --hold --for me --account acme -- true)
    b=$(on ann@birch submit --host birch --name n --kind k -- true)
    on bob@alder submit --hold --for me -- true
    on ann@alder wait "$b"
    ids() { lines_are "$1" on ann@alder list --ids "${@:2}"; }
    ids "$own $a $b"
    ids "$own $a" --for me
    ids "$own $b" --name n
    ids "$b" --kind k
    ids "$a" --account acme
    ids "$own $a" --state queued
    ids "$b" --host Birch
    ids "$own" --host alder
    ids "$own" --local
    refused 'no host "cedar"' on ann@alder list --host cedar
    same "$(on alder list --ids --all-users | wc -l)" 4
    lines_are "$own $a $b" on alder list --ids --user ann

    call ann@alder List '{"limit": 2, "keys": ["id"]}' | holds ". == {jobs: [{id: $own}, {id: $a}], next: $a}"
    call ann@alder List "{\"after\": $a, \"keys\": [\"id\"]}" | holds ". == {jobs: [{id: $b}], next: null}"
    call ann@alder List '{"limit": 1}' | holds '.next == 999999999'
    call ann@alder List '{"for": "me", "account": "acme"}' | holds "[.jobs[].id] == [$a]"
    on ann@alder show --json | holds ".id == $b"
    latest=$(on ann@alder submit --local -- true)
    on ann@alder show --json | holds ".id == $latest"
    on ann@alder cancel --json "$own-$b" | holds "map([.id, .state]) | index([[$own, \"cancelled\"]]) and index([[$a, \"cancelled\"]])"
    on bob@birch list --json | holds 'map(.state) == ["queued"]'
}

@test "an array is one row, is steered as a whole, and counts its forgotten tasks" {
    # shellcheck disable=SC2016
    array=$(on ann@alder submit --hold --array 1-7:2 -- sh -c 'test $NIGH_ARRAY_INDEX != 3')
    on ann@birch list | grep -E "^$array +queued +4 queued"
    on ann@birch show --json | holds ".id == $array and .tasks.count == 4 and .tasks.indices == \"1-7:2\""
    on ann@birch show --json "${array}_5" | holds ".id == $array + 3 and .array_index == 5"
    refused 'no task' on ann@birch show "${array}_2"
    refused 'no array' on bob@birch list --array "$array"
    on ann@birch why "$array" | grep "nigh resume $array"
    on ann@birch resume --json "$array" | holds "map(.id) == [$array]"
    exits 1 on ann@birch wait "$array"
    on ann@alder why "$array" | grep "first unsuccessful task is ${array}_3"
    refused 'already ended' on ann@birch pause "$array"
    on ann@birch clean "${array}_3"
    on ann@alder show --json "$array" | holds '.state == "failed" and .tasks.done == 3 and .tasks.failed == 1'
    call ann@alder Wait "{\"ids\": [$array]}" | holds '.count == 4 and .unsuccessful == 1'
    exits 1 on ann@alder wait --all
    on ann@alder wait --all
    on ann@birch clean "$array"
    sql_is 0 'SELECT (SELECT count(*) FROM arrays) + (SELECT count(*) FROM forgotten_tasks)'
}

@test "a change is made to all jobs or to none" {
    own=$(held ann@alder --local)
    id=$(held ann@alder --host birch)
    ended=$(on ann@alder submit --host birch -- echo secret)
    others=$(on bob@alder submit --hold -- true)
    on ann@alder wait "$ended"
    eventually record_holds ann@alder "$id" '.state == "running"'
    refused "job $ended has already ended" on ann@alder pause "$own" "$id" "$ended"
    refused "no job $others of yours" on ann@alder cancel "$own" "$id" "$others"
    refused "no job 999 of yours" on ann@alder cancel 999 "$id"
    refused "job $id is still running" on ann@alder clean "$ended" "$id"
    refused 'already ended' call ann@alder Requeue "{\"ids\": [$id, $ended]}"
    on ann@alder list --json | holds 'map(.state) == ["running", "running", "done"]'

    on ann@alder pause --json "$own" "$id" | holds 'map([.state, .host]) == [["frozen", "alder"], ["frozen", "birch"]]'
    on ann@alder resume --json "$own" "$id" | holds 'map(.state) == ["running", "running"]'
    call ann@alder Requeue "{\"ids\": [$id], \"hold\": true}"
    eventually record_holds ann@alder "$id" '.state == "queued" and .paused and .host == null and .signal == null'
    test -e "$FLEET/birch/state/logs/$ended.log"
    on ann@alder clean "$ended"
    not test -e "$FLEET/birch/state/logs/$ended.log"
}

@test "without a dispatcher a change is stored, says so, and takes effect later" {
    id=$(on ann@alder submit --hold -- true)
    sql "SELECT depose(); UPDATE leader SET host = 'nowhere', until = now() + '1 hour'"
    on ann@birch cancel --json "$id" | holds '.[0] | .state == "queued" and (.reason | test("yet to take"))'
    sql 'SELECT depose()'
    exits 1 on ann@birch wait "$id"
}

@test "a token reaches only what its scopes and subject allow" {
    mine=$(on ann@alder submit --hold --for me -- true)
    hidden=$(on ann@alder submit --hold --for you -- true)
    array=$(on ann@alder submit --hold --for me --array 1-2 -- true)
    bobs=$(on bob@alder submit --hold --for me -- true)
    token=$(on ann@birch token create phone --scope read,control --for me)
    reader=$(on ann@birch token create reader --scope read)
    roots=$(on birch token create all --scope read,control)
    with() { with_token birch "$token" "$@"; }
    with List '{"fold": true}' | holds "[.jobs[].id] == [$mine, $array + 1, $array + 2]"
    with List "{\"ids\": [$hidden, $array, $bobs]}" | holds '.jobs == []'
    with Overview '{"fold": true}' | holds '.counts.queued == 3 and (.queued | length) == 3 and [.subjects[].subject] == ["me"]'
    with Events '{"after": 0}' | holds "[.events[].id | select(. >= $mine)] | unique == [$mine, $array + 1, $array + 2]"
    for id in "$hidden" "$array" "$bobs"; do
        for method in Show Why AwaitResult; do
            refused "no job $id of yours" with "$method" "{\"id\": $id}"
        done
        for method in Wait Pause Resume Cancel; do
            refused "no job $id of yours" with "$method" "{\"ids\": [$id]}"
        done
    done
    refused 'lacks the scope' with_token birch "$reader" Cancel "{\"ids\": [$mine]}"
    refused 'no job' with_token birch "$roots" Cancel "{\"ids\": [$mine]}"
    with_token birch "$roots" List '{}' | holds '.jobs == []'
    with Resume "{\"ids\": [$mine]}"
    with AwaitResult "{\"id\": $mine}" | holds '.count == 1 and .unsuccessful == 0'
    with HangUp "{\"id\": $mine}"
}

@test "a hang-up puts the job out, also under the next dispatcher, until a client waits again" {
    id=$(held ann@alder --host birch --for page)
    eventually record_holds ann@alder "$id" '.state == "running"'
    reader=$(on ann@alder token create watcher --scope read)
    token=$(on ann@alder token create page --scope read,context)
    with_token alder "$reader" HangUp "{\"id\": $id}"
    with_token alder "$token" HangUp "{\"id\": $id, \"keep\": true}"
    on ann@alder resume "$id"
    sql_is 0 'SELECT count(*) FROM hang_ups'
    with_token alder "$token" HangUp "{\"id\": $id}"
    eventually record_holds ann@alder "$id" '.state == "frozen" and .proximity == "out"'
    sql 'SELECT depose()'
    on ann@alder wait "$(on ann@alder submit -- true)"
    record_holds ann@alder "$id" '.state == "frozen" and .proximity == "out"'
    touch "release.$id"
    with_token alder "$token" AwaitResult "{\"id\": $id}" | holds '.unsuccessful == 0'
    sql_is 0 'SELECT count(*) FROM hang_ups'

    id=$(on ann@alder submit --hold --for page -- true)
    with_token alder "$token" HangUp "{\"id\": $id}"
    eventually sql_is 1 'SELECT count(*) FROM hang_ups'
    sql 'SELECT depose(); UPDATE hang_ups SET since = 1'
    eventually record_holds ann@alder "$id" '.state == "cancelled"'
}

@test "a user without an account here keeps their name, and the database's text stays text" {
    id=$(on cat@birch submit --hold --for me -- true)
    on alder list --json | holds 'map([.user, .uid]) == [["cat", null]]'
    on alder list | grep -E "^$id +cat "
    call alder Overview '{}' | holds '.queued[0].user == "cat" and (.subjects | any(.user == "cat" and .jobs.queued == 1))'
    on birch cancel "$id"
    on birch wait "$id" || true
    sql "UPDATE states SET reason = E'\\x1b[2J', host = E'\\x1b[2J', attempt = 1, started_at = 9e18, run_usec = -1,
             facts = '{\"exit_code\": 1e9, \"indices\": \"x\", \"pool\": \"\\u001b[2J\"}' WHERE job = $id" \
        "UPDATE jobs SET username = E'\\x1b[2J', spec = '{\"argv\": 7' WHERE id = $id"
    for command in list "show $id" "why $id" "wait $id"; do
        # shellcheck disable=SC2086
        on alder $command &>out || true
        grep "$id" out
        not grep $'\e' out
    done
    call alder Overview '{"search": "x"}' | holds '.fleet.problem == null'
}

@test "a wait takes local and fleet ids, and a person's puts the job ahead while it lasts" {
    own=$(held ann@alder --local)
    slow=$(held ann@alder --host birch)
    failing=$(on ann@alder submit -- sh -c 'exit 3')
    exits 3 on ann@birch wait "$failing"
    exits 3 on ann@alder wait --any "$own" "$slow" "$failing" >first
    same "$(<first)" "$failing"
    exits 124 on ann@alder wait --timeout 0 "$own" "$slow" "$failing" 2>out
    grep '2 of 3 jobs' out
    exits 3 on ann@alder wait --timeout 0 "$failing"

    start_on ann@alder one wait --needed "$slow"
    eventually record_holds ann@alder "$slow" '.need == "in"'
    start_on ann@birch two wait --needed "$slow"
    eventually sql_is 2 'SELECT count(*) FROM waiters'
    fleet_signal one.pid KILL
    eventually sql_is birch 'SELECT host FROM waiters'
    record_holds ann@alder "$slow" '.need == "in"'
    fleet_signal two.pid KILL
    eventually record_holds ann@alder "$slow" '.need == "near"'

    start_on ann@alder all wait --all --json
    touch "release.$own" "release.$slow"
    child_exits 1
    holds "map(.id) == [$own, $slow, $failing]" all.out
    same "$(on ann@alder wait --all --json)" '[]'
}

@test "a job that waits for all its user's jobs leaves out itself and those after it" {
    id=$(on ann@alder submit --hold -- sh -c "$PROGRAMS/nigh wait --all && ! $PROGRAMS/nigh wait \$(cat later)")
    on ann@alder submit --after "$id" -- true >later
    on ann@alder submit -- true
    on ann@alder resume "$id"
    on ann@birch wait --all --json | holds 'length == 3'
}

@test "without the fleet, lists say what they leave out, and waits and events carry on afterwards" {
    own=$(on ann@alder submit --local --hold -- true)
    id=$(held ann@alder --host birch)
    start_on ann@alder events events --after 0
    eventually grep "\"id\":$id.*\"running\"" events.out
    start_on ann@alder early wait --needed "$id"
    early=$CHILD
    eventually sql_is 1 'SELECT count(*) FROM waiters'

    postgres_stop immediate
    exits 1 on ann@alder list >out 2>err
    grep -E "^ *$own +queued +alder \(local\)" out
    grep "cannot read the fleet's jobs" err
    exits 1 on ann@alder list --json >out
    holds "map(.id) == [$own]" out
    exits 1 on ann@alder list --ids >out
    same "$(<out)" "$own"
    lines_are "$own" on ann@alder list --ids --local
    refused 'nothing was changed' on ann@alder cancel "$own" "$id"
    refused 'give an id' on ann@alder show
    call ann@alder Overview '{}' | holds '.fleet.problem and .counts.queued == 1'
    exits 124 on ann@alder wait --timeout 0 "$id" 2>err
    grep 'cannot be followed' err
    start_on ann@alder late wait "$id"
    link_stop alder KILL
    postgres_start
    touch "release.$id"
    eventually record_holds ann@birch "$id" '.state == "done"'
    link_start alder
    child_exits 0
    child_exits 0 "$early"
    eventually grep "\"id\":$id.*\"done\"" events.out
    jq -s "map(select(.id == $id and (.type | IN(\"submitted\", \"state\"))).state)" events.out | holds '. == ["queued", "running", "done"]'
    eventually sql_is 0 'SELECT count(*) FROM waiters'
}

@test "a subscriber on each host hears once of each change to its user's jobs" {
    install "${NIGH_PROGRAMS:-$CHECKOUT/build}/tests/subscriber" .
    for who in ann@alder ann@birch bob@birch; do
        on_run "$who" sh -c "echo \$\$ >$who.pid; exec ./subscriber unix:path=$FLEET/${who#*@}/socket direct" >"$who.out" 3>&- 4>&- &
        eventually grep next "$who.out"
    done
    id=$(on ann@alder submit --host birch -- true)
    bobs=$(on bob@alder submit --hold -- true)
    for who in ann@alder ann@birch; do
        eventually grep '"ready"' "$who.out"
        jq -s 'map(select(.id) | [.id, .type, .state, .host, .user])' "$who.out" | holds ". == [
            [$id, \"submitted\", \"queued\", null, \"ann\"], [$id, \"state\", \"running\", \"birch\", \"ann\"],
            [$id, \"state\", \"done\", \"birch\", \"ann\"], [$id, \"ready\", \"done\", \"birch\", \"ann\"]]"
    done
    eventually grep "$bobs" bob@birch.out
    not grep "$id" bob@birch.out
}

@test "news that is lost is counted afresh by a wait, and is a gap in the events" {
    id=$(held ann@alder --host birch)
    start_on ann@alder events events
    start_on ann@alder wait wait --needed "$id"
    eventually sql_is 1 'SELECT count(*) FROM waiters'
    link_stop alder
    touch "release.$id"
    eventually record_holds ann@birch "$id" '.state == "done"'
    on ann@birch wait "$(on ann@birch submit --host birch -- true)"
    sql 'DELETE FROM news WHERE round < latest_round()'
    link_start alder
    child_exits 0
    eventually grep '"missed"' events.out
}

@test "a job on a host that is cut off is shown as it last stood" {
    id=$(held ann@alder --host birch)
    eventually record_holds ann@alder "$id" '.state == "running"'
    link_stop birch KILL
    eventually record_holds ann@alder "$id" .host_unreachable
    on ann@alder list | grep 'birch (unreachable)'
    on ann@alder show --json "$id" | holds '.host_unreachable and .pid == null and .run_s > 0'
    on ann@alder why "$id" | grep 'birch cannot be reached'
    link_start birch
    eventually record_holds ann@alder "$id" '.host_unreachable == false'
}

@test "the overview pages, folds and searches local and fleet jobs together" {
    ended=()
    for place in --local --host=birch --local --host=birch; do
        ended=("$(on ann@alder submit "$place" -- echo "Word$place")" "${ended[@]}")
        on ann@alder wait "${ended[0]}"
    done
    running=$(held ann@alder --host birch --for me)
    own=$(on ann@alder submit --local --hold --for me -- true)
    array=$(on ann@alder submit --hold --array 1-5 -- true)
    eventually record_holds ann@alder "$running" '.state == "running"'
    overview() { call ann@alder Overview "$1" | holds "$2"; }
    overview '{}' "(.counts | del(.subjects)) == {queued: 6, running: 1, frozen: 0, ended: 4} and
        [.started[] | [.id, .host]] == [[$running, \"birch\"]] and (.ended[0] | keys) == (.ended[1] | keys) and
        (.subjects | map(select(.subject == \"me\").jobs) == [{queued: 1, running: 1, frozen: 0}])"
    overview '{"offset": 1, "limit": 2}' "[.ended[].id] == [${ended[1]}, ${ended[2]}] and .rows.ended == 4"
    overview '{"fold": true, "running": 5}' "[.queued[] | [.id, .fold.jobs]] == [[$array + 1, 5], [$own, null]] and
        .rows.queued == 2 and [.running[].id] == [$running] and .started == []"
    overview '{"search": "wORD--HOST"}' "[.ended[].id] == [${ended[0]}, ${ended[2]}] and .queued == []"
    overview "{\"search\": \"${array}_4\", \"fold\": true}" "[.queued[] | [.id, .named]] == [[$array + 4, true]]"
    overview "{\"array\": $array}" '.counts.queued == 5 and .ended == []'
    overview '{"subject": "me", "states": ["running"]}' '.counts.queued == 0 and .counts.running == 1'
    call bob@alder Overview '{}' | holds '.counts.queued == 0 and .ended == []'
}

@test "100,000 tasks are listed, awaited and cancelled" {
    array=$(on ann@alder submit --hold --array 1-100000 -- true)
    same "$(on ann@birch list --ids --state queued | wc -l)" 100000
    on ann@birch list | grep '100000 queued'
    start_on ann@birch wait wait --state queued
    on ann@alder cancel "$array"
    on ann@birch show --json "$array" | holds '.state == "cancelled"'
    child_exits 1
    grep -E 'jobs did not succeed|no job of yours matches' wait.out
    exits 1 on ann@birch wait "$array" 2>err
    grep '100000 of 100000 jobs did not succeed' err
    on ann@alder clean "$array"
}
