#!/usr/bin/env bats
# Context, accounts, jobs' commands and totals in a fleet, also while its parts fail or lie.

# shellcheck source=../e2e/fleet_context.bash
source "$BATS_TEST_DIRNAME/../e2e/fleet_context.bash"

export FLEET_LEASE=3s

setup_file() {
    hosts_start alder birch cedar
}

is_dispatching() {
    [[ -n $(sql 'SELECT dispatcher_host()') ]] && sql_is 0 'SELECT count(*) FROM inbox'
}

rebuild() {
    sql 'SELECT depose()'
    eventually is_dispatching
}

# key_is_stored SUBJECT KEY
key_is_stored() {
    sql_is 1 "SELECT count(*) FROM context WHERE subject = '$1' AND key = '$2'"
}

ring() {
    sql "WITH v AS (UPDATE context_version SET version = version + 1 RETURNING version)
         UPDATE context SET version = (SELECT version FROM v) WHERE subject = '$1'" 'NOTIFY nigh_context'
}

@test "a subject is the same on every host, and is one user's own" {
    on ann@alder context set same proximity=near object=pen env.battery=80 --expires 1h
    on ann@birch context set same object=
    on alder context set same place=roots
    on alder context set same --user ann activity=talk
    for host in alder birch cedar; do
        subject_is "ann@$host" same '.context == {proximity: "near", "env.battery": "80", activity: "talk"}'
        on "ann@$host" context show same --json | jq -S '.[0].expires_at' >"$host"
    done
    cmp alder birch
    subject_is bob@birch same '.context == {proximity: "distant"}'
    answer birch 'all(.context.place == null)' context show same
    on ann@cedar context set same env.traffic=active
    subject_is ann@alder same '.context["env.traffic"] == null'
}

@test "edits of a list from two hosts add up, and an old observation replaces nothing" {
    for host in alder birch cedar; do
        token=$(on "ann@$host" token create lists --scope context)
        with_token "$host" "$token" SetContext "{\"subject\": \"bag\", \"context\": {\"object\": {\"add\": \"$host\"}}}"
    done
    subject_is ann@alder bag '.context.object == "alder,birch,cedar"'
    on ann@birch context set bag object=old --at "$(date -d '1 minute ago' -Iseconds)"
    subject_is ann@alder bag '.context.object == "alder,birch,cedar"'
}

@test "a change replaces one from a host whose clock is ahead" {
    host_stop cedar
    python3 -c 'import sqlite3, sys, time
with sqlite3.connect(sys.argv[1]) as db:
    db.execute("REPLACE INTO forgotten_stamps VALUES (1, ?)", (int((time.time() + 600) * 1e6),))' "$FLEET/cedar/state/nigh.db"
    host_start cedar
    on ann@cedar context set clock place=first
    eventually sql_is t "SELECT stamp > usec(now()) FROM context WHERE subject = 'clock'"
    subject_is ann@alder clock '.context.place == "first"'
    on ann@alder context set clock place=second
    subject_is ann@cedar clock '.context.place == "second"'
}

@test "a trigger fires once where it is defined, and no forged or replayed row sets context" {
    on ann@birch template add ping -- sh -c 'echo fired >>fired'
    on ann@birch trigger add ping --template ping --for door --on place=hall
    on ann@alder context set door place=hall
    eventually lines_are fired fired
    sql "CREATE TABLE public.kept AS SELECT * FROM context WHERE subject = 'door'"
    on ann@alder context set door place=yard
    subject_is ann@birch door '.context.place == "yard"'

    sql "UPDATE context SET (sealed, seal) = (SELECT sealed, seal FROM kept), stamp = 1 WHERE subject = 'door'"
    ring door
    subject_is ann@birch door '.context.place == "yard"'
    # A host that knows better has put it right.
    eventually sql_is t "SELECT stamp > 1 FROM context WHERE subject = 'door'"
    sql "UPDATE context SET (sealed, seal, username) = (SELECT sealed, seal, 'bob' FROM kept) WHERE subject = 'door'"
    ring door
    subject_is bob@birch door '.context.place == null'
    sql "UPDATE context SET seal = reverse(seal) WHERE subject = 'door'"
    ring door
    host_stop birch KILL
    host_start birch
    subject_is ann@birch door '.context.place == "yard"'
    grep -q 'no host of the fleet has sealed' "$FLEET/birch/agent.log"
    answer ann@birch '.[0].jobs == 1' trigger list
    sql "DELETE FROM context WHERE subject = 'door'"
}

@test "changes made while the database is down are in force, and are sent after a restart" {
    eventually is_dispatching
    early=$(on ann@alder submit --for down --hold -- true)
    postgres_stop
    on ann@birch context set down proximity=closed
    on ann@birch context set down place=cellar
    on ann@birch account set late --weight 7
    subject_is ann@birch down '.context.place == "cellar"' 2>said
    grep -q "the fleet's jobs are left out" said
    answer ann@birch '.fleet_error and .fleet.host == "birch" and .slots == 2' status
    for command in queue bill 'resource list' 'account list'; do
        # shellcheck disable=SC2086
        on ann@birch $command 2>&1 >/dev/null | grep -q 'left out'
    done
    metrics ann@birch | grep -Fx 'nigh_fleet_connected{host="birch"} 0'
    own=$(on ann@alder submit --local --for down --hold -- true)
    host_stop birch KILL

    postgres_start
    eventually on ann@alder submit --for down --hold --key later -- true >/dev/null
    later=$(on ann@alder submit --for down --hold --key later -- true)
    host_start birch
    eventually job_is "$early" '.state == "cancelled"'
    subject_is ann@alder down '.context.place == "cellar" and .jobs == 2'
    job_is "$later" '.state == "queued"'
    job_is "$own" '.state == "queued"'
    answer ann@cedar 'any(.name == "late" and .weight == 7)' account list
    on ann@alder cancel "$later" "$own"
}

@test "a host that returns closes only the jobs from before the closing, and a new one shares what it knew" {
    before=$(on ann@cedar submit --local --for back --hold -- true)
    link_stop cedar
    on ann@alder context set back proximity=closed
    on ann@alder context set back proximity=near
    after=$(on ann@cedar submit --local --for back --hold -- true)
    link_start cedar
    eventually subject_is ann@cedar back '.context.proximity == "near"'
    answer ann@cedar '.state == "cancelled"' show "$before"
    answer ann@cedar '.state == "queued" and .proximity == "near"' show "$after"
    on ann@cedar cancel "$after"

    host_make dale
    agent_start dale
    on ann@dale context set back proximity=in culture=de
    host_join dale
    eventually subject_is ann@alder back '.context == {proximity: "near", culture: "de"}'
    subject_is ann@dale back '.context == {proximity: "near", culture: "de"}'
}

@test "a job's commands run on the host that it was submitted on once its own is removed" {
    id=$(on ann@alder submit --host dale --name gone --cleanup "$NOTE" --notify "$NOTE" --notify-on failed -- sleep 100)
    eventually job_is "$id" '.state == "running"'
    host_kill dale
    eventually sql_is unreachable "SELECT state FROM hosts WHERE name = 'dale'"
    on alder host remove dale
    eventually lines_are notes 'gone cleanup alder lost' 'gone failed alder lost'
}

@test "context, conditions and waiting results outlast a dispatcher" {
    on ann@alder context set kept proximity=in
    follower=$(on ann@alder submit --for kept --hold -- true)
    watcher=$(on ann@alder submit --for kept --when 'env.level>5' --when place=lab --hold -- true)
    waiting=$(on ann@alder submit --host cedar --for kept --when activity=read --name w --notify "$NOTE" -- true)
    on ann@alder wait "$waiting"
    on ann@birch context set kept env.level=9 place=lab
    eventually job_is "$watcher" '.proximity == "in" and .in_at and .near_at'
    on ann@cedar why "$watcher" | grep -F 'Its condition place=lab is in: place is lab.'
    rebuild
    job_is "$follower" '.proximity == "in" and .in_at'
    job_is "$watcher" '.proximity == "in"'
    [[ ! -e notes ]]
    on ann@birch context set kept activity=read
    eventually lines_are notes 'w ready cedar done'

    on ann@birch context set kept place=lab proximity=near --expires 1s
    eventually job_is "$watcher" '.proximity == "distant"'
    eventually job_is "$follower" '.proximity == "distant"'
    on ann@birch context set kept place=home
    on ann@birch context set kept proximity=closed
    eventually job_is "$watcher" '.state == "cancelled" and .closed_at'
    eventually job_is "$waiting" '.closed_at'
    timed=$(on ann@alder submit --when time=now..+2s --hold -- true)
    eventually job_is "$timed" '.state == "cancelled" and .in_at'
}

@test "a grace ends once for the whole fleet" {
    for host in alder birch cedar; do
        on "$host" policy show adaptive | sed 's/^grace = .*/grace = 1s/' >"$FLEET/$host/brief.conf"
        on "$host" policy use "$FLEET/$host/brief.conf"
    done
    rebuild
    id=$(on ann@alder submit --for away --hold -- true)
    own=$(on ann@cedar submit --local --for away --hold -- true)
    link_stop cedar
    on ann@birch context set away proximity=out
    eventually job_is "$id" '.state == "cancelled"'
    later=$(on ann@alder submit --for away --hold -- true)
    link_start cedar
    eventually answer ann@cedar '.state == "cancelled"' show "$own"
    rebuild
    on ann@alder resume "$later"
    on ann@alder wait "$later"
    for host in alder birch cedar; do
        subject_is "ann@$host" away '.context.proximity == "distant"'
        on "$host" policy use adaptive
    done
}

@test "erasing reaches every host, and removed keys leave the database" {
    on ann@alder context set trail place=secret
    answer ann@birch 'length == 1' context history trail
    on ann@alder context set trail place=
    on ann@cedar context history trail --erase
    for host in alder birch cedar; do
        eventually answer "ann@$host" 'length == 0' context history trail
        eventually not grep -qa secret "$FLEET/$host/state/nigh.db"{,-wal}
    done
    sql 'SELECT context_prune()'
    key_is_stored trail place
    sql "UPDATE context SET over_at = 1 WHERE over_at IS NOT NULL AND subject = 'trail'" 'SELECT context_prune()'
    sql_is 0 "SELECT count(*) FROM context WHERE subject = 'trail'"
}

@test "commands run once, at the final end" {
    # shellcheck disable=SC2016
    retried=$(on ann@alder submit --host birch --name r --retries 2 --retry-delay 0 --resource gpu \
        --cleanup "$NOTE" --notify "$NOTE" --notify-on end,ready -- sh -c '[ "$NIGH_ATTEMPT" = 3 ]')
    queued=$(on ann@cedar submit --name q --hold --resource gpu --cleanup "$NOTE; ${HELD[2]}" -- true)
    late=$(on ann@alder submit --host cedar --name l --for hurry --notify "$NOTE" -- "${HELD[@]}")
    eventually job_is "$late" '.state == "running"'
    on ann@birch context set hurry proximity=in
    on ann@alder cancel "$queued"
    on ann@alder wait "$retried"
    notes=('r cleanup birch done' 'r end birch done' 'r ready birch done' 'q cleanup cedar cancelled' 'l late cedar ')
    eventually lines_are notes "${notes[@]}"
    refused 'has not ended' on ann@alder clean "$queued"
    rebuild
    host_stop cedar KILL
    touch go
    host_start cedar
    eventually job_is "$queued" '.cleanup_outcome.state == "done"'
    eventually lines_are notes "${notes[@]}" 'l ready cedar done'
    on ann@alder clean "$queued"
    answer ann@alder '.[0] | .count == 2 and .used == 0' resource list
}

@test "a fenced copy does not clean up" {
    on birch host drain birch
    on alder host drain alder
    id=$(on ann@alder submit --name f --retries 1 --retry-delay 0 --cleanup "$NOTE" -- "${HELD[@]}")
    eventually job_is "$id" '.state == "running" and .host == "cedar"'
    link_stop cedar KILL
    on birch host drain birch --off
    eventually job_is "$id" '.state == "running" and .host == "birch"'
    link_start cedar
    eventually answer cedar '.slots_used == 0' status
    touch go
    eventually job_is "$id" '.cleanup_outcome.state == "done"'
    lines_are notes 'f cleanup birch done'
    on alder host drain alder --off
}

@test "an account's cap holds over all hosts, and every host gives the same totals" {
    on bob@cedar account set acme --running 2
    for _ in 1 2 3 4; do
        on bob@alder submit --account acme -- "${HELD[@]}"
    done
    gpu=$(on bob@alder submit --resource gpu=2 --account other -- "${HELD[@]}")
    for host in alder birch cedar; do
        eventually answer "bob@$host" '.[0] | [.name, .running_max, .queued, .running] == ["acme", 2, 2, 2]' account list
        eventually answer "bob@$host" '.jobs.running == 3 and .jobs.queued == 2 and .fleet.slots_used == 3' status
        answer "bob@$host" ".[0] | .used == 2 and .count == 2 and .jobs == [$gpu]" resource list
        answer "bob@$host" '.slots == 6 and .slots_used == 3 and .more == 1 and
            (.users | map([.user, .slots, .running, .queued, .resources.gpu])) == [["bob", 3, 3, 2, 2]] and
            (.jobs | map(.waits_for)) == [null, null, null, "limit"]' queue --limit 4
        metrics "bob@$host" >"$host"
        promtool check metrics <"$host"
        grep -Fx 'nigh_fleet_account_jobs{account="acme",state="running"} 2' "$host"
        grep -Fx 'nigh_fleet_hosts{state="up"} 3' "$host"
        not grep '^nigh_account_jobs.* [1-9]' "$host"
    done
    same "$(cat alder birch cedar | grep -c '^nigh_fleet_dispatcher.* 1$')" 1
    answer ann@alder '.users == [] and .jobs == [] and .slots_used == 3' queue
    on bob@alder set "$gpu" --for renamed
    subject_is bob@birch renamed '.jobs == 1'

    touch go
    on bob@alder wait --all
    charge=$(on bob@alder show "$gpu" --json | jq .charge)
    on bob@alder clean --state "done"
    for host in alder birch cedar; do
        answer "bob@$host" '[.jobs[]] | add == 0' status
        answer "bob@$host" "(.rows | map([.account, .attempts])) == [[\"acme\", 4], [\"other\", 1]] and
            .rows[1].charge == $charge and $charge > 0" bill --by account
    done
    answer cedar '.rows | any(.user == "bob" and .attempts == 5)' bill
    sql_is 0 "SELECT count(*) FROM (SELECT FROM all_tallies WHERE kind = 'jobs' GROUP BY name
              HAVING sum(amount) <> (SELECT count(*) FROM states WHERE state = name)) wrong"
}
