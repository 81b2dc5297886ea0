#!/usr/bin/env bats
# Jobs whose proximity comes from --when.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# Seconds that a submission may take. The guest, which sets that variable, is emulated.
LEEWAY=${NIGH_TEST_CGROUP:+20}
LEEWAY=${LEEWAY:-2}

# is PROXIMITY [ID]: with the state and weight that the context policy gives it.
is() {
    local -A effect=([in]='"running", 1000' [near]='"running", 100' [distant]='"running", 10' [out]='"frozen", 10')
    job "${2:-$JOB}" "[.proximity, .state, .weight] == [\"$1\", ${effect[$1]}]"
}

# moves PROXIMITY CONTEXT...: of the subject me, and the latest job.
moves() {
    nigh context set me "${@:2}"
    is "$1"
}

watch_job() {
    submit_held "$@"
    started "$JOB"
}

# passes CONDITION NEAR IN OUT: the context for each.
passes() {
    watch_job --when "$1"
    is distant
    moves near "$2"
    moves 'in' "$3"
    moves out "$4"
    frozen_is 1 "$JOB"
    moves 'in' "$3"
    nigh cancel "$JOB"
}

@test "place, objects, activity, company, environment and culture each move a job in and out" {
    start_agent
    watch_job --when place=office,lab
    moves distant place=home
    moves 'in' place=Lab
    moves out place=home
    nigh cancel "$JOB"
    passes object=slides,laptop object=laptop object=pen,laptop,slides object=pen
    passes with=bob,carol with=bob with=bob,carol,dan with=dan
    passes 'env.battery>20' env.battery=19.5 env.battery=80 env.battery=5
    passes culture=de-AT culture=de-DE culture=de_AT culture=fr
    watch_job --when activity=meeting
    moves near activity=walking activity.next=meeting
    moves 'in' activity=meeting activity.next=
    moves out activity=lunch
}

@test "a subject nears a place across the 180th meridian, arrives and leaves" {
    start_agent
    passes location=-16.8,179.9999,100m location=-16.8,-179.995 location=-16.8,-179.9999,10m location=-16.8,-179.98
}

@test "either of two subjects can bring them together or part them" {
    start_agent
    watch_job --when beside=bob,50m
    moves distant location=52.52,13.40
    nigh why 1 | grep -F 'the location of bob is not known'
    nigh context set bob location=52.5201,13.40
    is 'in'
    nigh context set bob location=52.53,13.40
    is out
    moves 'in' location=52.53,13.4001
}

# Summer time is about to begin, when the clocks go from 01:00 to 02:00.
@test "a time window opens and closes across a change of the clocks, in its submitter's zone" {
    start_agent
    change=$((EPOCHSECONDS + LEEWAY))
    # The zone has the date of UTC, by whose year the C library reads the rule.
    east=$((3600 - change % 86400))
    if ((east < 0)); then sign=+; else sign=-; fi
    day=$((10#$(date -ud "@$change" +%j) - 1))
    zone="WIN$sign$(date -ud "@${east#-}" +%T)SUM,$day/1,$day/23"
    same "$(TZ=$zone date -d "@$((change - 1))" +%T) $(TZ=$zone date -d "@$change" +%T)" '00:59:59 02:00:00'
    today=$(TZ=$zone date -d "@$change" +%F)
    TZ=$zone submit_held --estimate 1h --must-finish --when "time=${today}T00:59:59..${today}T02:00:02"
    job 1 ".when == [\"time=$(date -ud "@$((change - 1))" +%FT%T).000Z..$(date -ud "@$((change + 2))" +%FT%T).000Z\"]"
    eventually job 1 '.closed_at'
    job 1 "(.in_at | .[:19] + \"Z\" | fromdate) >= $change - 1 and (.closed_at | .[:19] + \"Z\" | fromdate) >= $change + 2"
}

@test "a longer job is near sooner, and the farthest condition counts" {
    start_agent
    watch_job --estimate 1m --when time=+1h..+2h
    is distant
    watch_job --estimate 50m --when time=+1h..+2h --when place=office
    is distant
    moves near place=office
}

@test "a time that ends while the agent is stopped cancels its job" {
    start_agent
    submit_held --when "time=now..+${LEEWAY}s"
    end=$((EPOCHSECONDS + LEEWAY + 1))
    stop_agent KILL
    eventually eval "((EPOCHSECONDS >= $end))"
    start_agent
    eventually job 1 '.state == "cancelled" and .proximity == "closed" and .in_at'
}

@test "a job that stays out for the grace time is cancelled" {
    write_policy brief.conf 's/^grace = .*/grace = 200ms/'
    start_agent --policy "$T/brief.conf"
    watch_job --when activity=meeting
    moves 'in' activity=meeting
    nigh context set me activity=lunch
    eventually state cancelled 1
}

@test "context expires, and old news changes nothing" {
    start_agent
    watch_job --when place=office
    moves distant place=office --at 2020-01-01T12:00 --expires 1h
    job 1 '.in_at == null'
    nigh context set me place=office --expires 300ms
    eventually is distant
    job 1 '.in_at'
    moves 'in' place=office --expires 0
    moves 'in' place=home --at 2020-01-01T12:00
}

@test "context, its expiry and the way that a subject was going outlast a restart" {
    start_agent
    watch_job --when location=0,0,100m
    moves 'in' location=0,0 --expires 1h
    moves 'in' location=0.001,0 --expires 1h
    watch_job --for bob --when location=0,0,100m
    nigh context set bob location=0,0
    nigh context set bob location=0.005,0
    stop_agent KILL
    start_agent
    is 'in' 1
    is out 2
    nigh context show me --json | holds '.[0] | .context.location == "0.001,0" and .expires_at.location'
}

@test "the history has each change once, until it is erased" {
    start_agent
    for pair in place=home place=home place=$'\e[31moffice' proximity=in place=; do
        nigh context set me "$pair"
    done
    nigh context set bob place=lab
    nigh context history me --json | holds 'map(.value) == ["home", "\u001b[31moffice", "in", null]'
    nigh context history me >shown
    grep -E 'place +\(removed\)' shown
    not grep $'\e' shown
    nigh events --after 0 --no-follow context | jq -s . |
        holds 'map(select(.keys == ["place"]).subject) == ["me", "me", "me", "bob"]'
    nigh context history me --erase
    stop_agent KILL
    start_agent
    nigh context history me --json | holds '. == []'
    nigh context history bob --json | holds 'length == 1'
}

@test "the history reaches back only as far as is configured" {
    configure agent context-history=200ms
    start_agent
    nigh context set me place=home
    eventually eval "nigh context history me --json | holds '. == []'"
    nigh context show me --json | holds '.[0].context.place == "home"'
}

@test "show and why tell how each condition stands" {
    start_agent
    watch_job --when place=office --when 'env.battery>20'
    moves 'in' place=office env.battery=80
    moves out place=home
    nigh show 1 | grep -E 'When.* place=office \(out: place is home\)'
    nigh why 1 >told
    grep -F 'env.battery>20 is in: env.battery is 80.' told
    not grep proximity= told
}

@test "a bad condition or context is refused with its cause, and changes nothing" {
    start_agent
    refused 'latitude' nigh submit --when location=91,0,10m -- true
    refused 'the time ended' nigh submit --when time=2020-01-01..2020-01-02 -- true
    refused 'longitude' nigh context set me place=home location=0,181
    refused 'unknown context key "plaec"' nigh context set me place=home plaec=x
    refused '--expires' nigh context set me place=home --expires soon
    refused '--at' nigh context set me place=home --at yesterday
    nigh list --json | holds '. == []'
    nigh context show --json | holds '. == []'
}

@test "one user's context never moves another's job, and their history is their own" {
    share_programs
    start_agent --group 61000
    as_user 61001 61000 nigh submit --when place=office -- sleep 600
    as_user 61001 61000 nigh submit --when beside=bob,50m -- sleep 600
    as_user 61001 61000 nigh context set me location=1,1
    as_user 61002 61000 nigh context set me place=office
    as_user 61002 61000 nigh context set bob location=1,1
    eventually is distant 1
    eventually is distant 2
    refused 'root' as_user 61002 61000 nigh context history me --user 61001
    refused 'root' as_user 61002 61000 nigh context history me --user 61001 --erase
    as_user 61002 61000 nigh context history me --erase
    as_user 61001 61000 nigh context history me --json | holds 'map(.key) == ["location"]'
    as_user 61001 61000 nigh context set me place=office
    is 'in' 1
}
