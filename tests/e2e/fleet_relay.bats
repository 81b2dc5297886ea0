#!/usr/bin/env bats
# Logs, results and signals from another host. tests/fleet/relay.bats has the failures.
# shellcheck disable=SC2016

bats_require_minimum_version 1.5.0
source "$BATS_TEST_DIRNAME/fleet.bash"

setup_file() {
    fleet_setup
    fleet_start alder birch
}

@test "a job's owner and root follow, signal and fetch it from another host, and nobody else does" {
    mkfifo -m 666 idle
    local id
    id=$(on ann@alder submit --host birch --hold -- bash -c \
        'trap "seq 50000 >$NIGH_RESULT; echo signalled; exit" USR1; echo "on $NIGH_HOST"; read -r <>idle')
    on ann@alder logs -f "$id" >followed 3>&- 4>&- &
    CHILD=$! CHILDREN+=("$!")
    on ann@alder resume "$id"
    eventually grep -q 'on birch' followed
    run -1 on bob@alder cancel --signal USR1 "$id"
    run -1 on bob@alder logs "$id"
    [[ $output == *"no job $id of yours"* ]]

    on ann@alder cancel --signal USR1 "$id"
    wait "$CHILD"
    same "$(<followed)" $'on birch\nsignalled'
    same "$(on alder logs --tail 1 "$id")" signalled
    on ann@alder result "$id" | cmp - <(seq 50000)
    sql_is 0 'SELECT count(*) FROM letters'
}
