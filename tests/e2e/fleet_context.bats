#!/usr/bin/env bats
# Context, --cleanup and totals across two hosts. tests/fleet/context.bats has the failures.

# shellcheck source=fleet_context.bash
source "$BATS_TEST_DIRNAME/fleet_context.bash"

setup_file() {
    hosts_start alder birch
}

@test "a subject that is set on one host moves and closes its jobs on another" {
    id=$(on ann@alder submit --host birch --for page --name a --cleanup "$NOTE" -- sleep 100)
    own=$(on ann@birch submit --local --for page -- sleep 100)
    eventually job_is "$id" '.state == "running"'
    on ann@alder context set page proximity=out place=attic
    eventually job_is "$id" '.state == "frozen"'
    subject_is ann@birch page '.jobs == 2 and .context == {proximity: "out", place: "attic"}'
    sql_is 0 "SELECT count(*) FROM context WHERE context::text LIKE '%attic%'"

    on ann@alder context set page proximity=closed
    later=$(on ann@alder submit --for page -- true)
    on ann@alder wait "$later"
    eventually job_is "$id" '.state == "cancelled" and .closed_at and .cleanup_outcome.state == "done"'
    eventually answer ann@birch '.state == "cancelled"' show "$own"
    lines_are notes 'a cleanup birch cancelled'
}

@test "conditions follow the fleet's context, and every host counts the result once" {
    id=$(on bob@alder submit --when place=office --account acme --resource gpu --name b --notify "$NOTE" -- true)
    on bob@alder wait "$id"
    on bob@birch context set me place=office
    eventually lines_are notes 'b ready birch done'
    for host in alder birch; do
        answer "bob@$host" '.jobs.done == 1 and .results.in_time == 1 and .fleet.slots == 4' status
        answer "bob@$host" '.rows | map([.host, .attempts]) == [["birch", 1]]' bill --by host
    done
    metrics bob@birch >text
    promtool check metrics <text
    grep -Fx 'nigh_fleet_jobs{state="done"} 1' text
    grep -Fx 'nigh_jobs{state="done"} 0' text
}
