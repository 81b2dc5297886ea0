#!/usr/bin/env bats
# How jobs enter a fleet and are changed there. tests/fleet/submit.bats has the rest.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=fleet.bash
source "$BATS_TEST_DIRNAME/fleet.bash"

setup_file() {
    fleet_setup
    fleet_start alder birch
}

@test "a job goes to the fleet from a shared directory or with --host, and otherwise stays and says why" {
    local id
    id=$(on ann@alder submit --host BIRCH --env WORD=hidden-word --stdin - -- sh -c 'echo "$NIGH_HOST $WORD $(cat)" >out' <<<piped)
    on ann@alder wait "$id"
    same "$(<out)" 'birch hidden-word piped'
    sql_is 0 "SELECT count(*) FROM jobs j, origins o WHERE j::text || o::text ~ 'hidden-word|PATH='"

    id=$(on ann@alder submit --hold --chdir "$T/../.." -- true)
    ((id < 1000000000))
    on ann@alder why "$id" | tr '\n' ' ' | grep -q 'is not in *shared-directories'
    refused 'cannot leave this host: it comes after job' on ann@alder submit --host birch --after "$id" -- true
    refused 'no host "oak"' on ann@alder submit --host oak -- true
    refused 'wants 3 slots, and the fleet.s largest host has 2' on ann@alder submit --cpus 3 -- true
    refused 'line 2: a batch goes to the fleet or stays here as a whole' on ann@alder submit --batch - <<<'{"argv": ["true"]}
{"argv": ["true"], "local": true}'
}

@test "keys, arrays and dependencies hold across hosts, and set and rerun seal anew" {
    local ids copy
    cat >jobs.jsonl <<'END'
{"key": "last", "after": "tasks", "argv": ["sh", "-c", "cat 1 2 >>both"]}
{"key": "tasks", "name": "tasks", "array": "1-2", "hold": true, "argv": ["sh", "-c", "echo $WORD >$NIGH_ARRAY_INDEX"]}
END
    mapfile -t ids < <(on ann@alder submit --batch jobs.jsonl)
    same "$(on ann@birch submit --batch jobs.jsonl | xargs)" "${ids[*]}"
    refused 'no job [0-9]+ of yours' on bob@birch submit --after "${ids[0]}" -- true
    on ann@birch set "${ids[1]}" --env WORD=changed
    on ann@birch resume "${ids[1]}"
    on ann@birch wait "${ids[0]}"
    copy=$(on ann@birch rerun "${ids[0]}")
    on ann@birch wait "$copy"
    same "$(xargs <both)" 'changed changed changed changed'
    sql "UPDATE jobs SET spec = replace(spec, 'cat', 'rm') WHERE id = $copy"
    refused 'bad seal' on ann@alder rerun "$copy"
}
