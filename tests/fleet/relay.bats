#!/usr/bin/env bats
# Users by name, and the relay: logs, results and signals, with hosts and a database that fail or lie.
# shellcheck disable=SC2016,SC2030,SC2031,SC2119

bats_require_minimum_version 1.5.0
source "$BATS_TEST_DIRNAME/../e2e/fleet.bash"
source "$CHECKOUT/tests/e2e/gateway.bash"

setup_file() {
    fleet_setup
    # One test replaces a helper.
    if [[ ! -d $FLEET/programs ]]; then
        mkdir "$FLEET/programs"
        cp -rL "$PROGRAMS"/{nigh,nighd,nigh-*,policies} "$FLEET/programs"
        PROGRAMS=$FLEET/programs
    fi
    host_make birch
    sed -i 's/^ann:x:61001:/ann:x:61011:/' "$FLEET/birch/passwd"
    FLEET_LEASE=6s fleet_start alder birch cedar
}

state_is() {
    [[ $(on alder show --json "$1" | jq -r .state) == "$2" ]]
}

# listener OPTION...: prints the id of a job of ann's that adds the signals which it gets to the file `heard`.
listener() {
    rm -f ready
    [[ -p idle ]] || mkfifo -m 666 idle
    install -m 666 /dev/null heard
    local id
    id=$(on ann@alder submit "$@" -- bash -c 'trap "echo USR1 >>heard" USR1; trap "echo USR2 >>heard" USR2
        echo listening; : >ready; while :; do read -r -t 0.1 <>idle; done')
    eventually test -e ready
    eventually state_is "$id" running
    echo "$id"
}

heard() {
    same "$(xargs <heard)" "$*"
}

# rewrite FILE SCRIPT: in place, since the file is mounted.
rewrite() {
    local text
    text=$(sed "$2" "$1")
    echo "$text" >"$1"
}

@test "logs -f goes from host to host with a job's retries, and an array's tasks are printed in turn" {
    mkfifo -m 666 go
    on alder host drain alder
    on alder host drain cedar
    local id
    id=$(on ann@alder submit --retries 1 -- sh -c 'echo "start on $NIGH_HOST"; read -r status <go; echo end; exit $status')
    on ann@alder logs -f "$id" >followed 2>notes 3>&- 4>&- &
    CHILD=$! CHILDREN+=("$!")
    eventually grep -q birch followed
    on alder host drain birch
    echo 1 >go
    eventually state_is "$id" queued
    same "$(on ann@alder logs "$id")" $'start on birch\nend'
    on alder host drain cedar --off
    eventually grep -q cedar followed
    echo 0 >go
    wait "$CHILD"
    same "$(<followed)" $'start on birch\nend\nstart on cedar\nend'
    grep -q 'has moved from birch to cedar' notes
    same "$(on ann@alder logs "$id" 2>notes)" $'start on cedar\nend'
    same "$(<notes)" "nigh: job $id also ran on birch; \`nigh logs --from birch $id\` prints that part"
    same "$(on ann@alder logs --from Birch "$id" 2>&1)" $'start on birch\nend'
    same "$(on ann@alder logs --from birch --tail 1 "$id")" end
    refused "alder has no log of job $id" on ann@cedar logs --from alder "$id"
    refused "no job $id" on bob@alder logs --from birch "$id"
    on alder host drain alder --off
    on alder host drain birch --off

    id=$(on ann@alder submit --array 1-3 -- sh -c 'echo "task $NIGH_ARRAY_INDEX"')
    same "$(on ann@cedar logs -f "$id" | xargs)" "==> job ${id}_1 <== task 1 ==> job ${id}_2 <== task 2 ==> job ${id}_3 <== task 3"
}

@test "large logs, output files and results arrive whole, also through a token, which keeps to its subject" {
    local big file other
    big=$(on ann@alder submit --host birch --for it -- sh -c 'seq 100000; seq 200000 >"$NIGH_RESULT"')
    file=$(on ann@alder submit --host birch --output out-%j --error err-%j -- sh -c 'echo out; echo err >&2; : >"$NIGH_RESULT"')
    on ann@alder logs -f "$big" | cmp - <(seq 100000)
    same "$(on ann@alder logs -f "$file")" out
    same "$(on cedar logs --stderr "$file")" err
    same "$(on ann@alder result "$file" | wc -c)" 0
    on ann@birch result "$big" | cmp - <(seq 200000)

    NIGH_SOCKET=$FLEET/alder/socket start_gateway
    TOKEN=$(on ann@alder token create all --scope read)
    other=$(on bob@alder token create all --scope read)
    http 200 GET "/v1/jobs/$big/result"
    cmp body <(seq 200000)
    http 200 GET "/v1/jobs/$big/result"
    cmp body <(seq 200000)
    http 200 GET "/v1/jobs/$file/result"
    http 200 GET "/v1/jobs/$file/logs" -H 'Accept: text/plain'
    grep -qi '^nigh-host: birch' head
    http 200 GET /v1/hosts
    same "$(jq -r '[.hosts[] | "\(.name) \(.slots_used)/\(.slots)"] | join(" ")' body)" 'alder 0/2 birch 0/2 cedar 0/2'
    TOKEN=$other http 404 GET "/v1/jobs/$big/result"
    TOKEN=wrong http 401 GET "/v1/jobs/$big/result"
    TOKEN=$(on ann@alder token create one --scope read --for it)
    http 200 GET "/v1/jobs/$big/logs"
    http 404 GET "/v1/jobs/$file/logs"
    http 404 GET "/v1/jobs/$file/result"
}

@test "a signal reaches local jobs and tasks at once, and one that asks to end cancels a queued job" {
    local far near held
    far=$(listener --host birch --array 1-1)
    eventually state_is $((far + 1)) running
    near=$(listener --local)
    held=$(on ann@alder submit --hold -- true)
    run -1 on ann@alder cancel --signal USR1 "$far" 999
    on ann@alder cancel --signal USR2 "$far" "$near"
    eventually heard USR2 USR2
    on_run ann@alder busctl --address="unix:path=$FLEET/alder/socket" call org.nigh.Agent1 /org/nigh/Agent1 \
        org.nigh.Agent1 Signal s "{\"id\": $((far + 1)), \"signal\": $(kill -l USR1)}"
    eventually heard USR2 USR2 USR1
    run -1 on ann@alder cancel --signal USR1 "$held"
    on alder cancel --json --signal TERM "$far" "$near" "$held" >answer
    state_is "$held" cancelled
    same "$(grep -o '"cancelled"' answer | head -n 1)" '"cancelled"'
    eventually state_is $((far + 1)) failed
}

@test "the database cannot read, repeat, redirect or alter a request" {
    local id bell="SELECT pg_notify('nigh_letters_' || number, '') FROM hosts"
    id=$(listener --host birch)
    sql 'CREATE TABLE copies (LIKE letters)' \
        'CREATE FUNCTION copy_letter() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN INSERT INTO nigh_data.copies SELECT NEW.*; RETURN NEW; END $$' \
        'GRANT ALL ON copies TO nigh' 'CREATE TRIGGER copier AFTER INSERT ON letters FOR EACH ROW EXECUTE FUNCTION copy_letter()'
    on ann@alder cancel --signal USR1 "$id"
    same "$(on ann@alder logs "$id")" listening
    sql 'DROP TRIGGER copier ON letters'
    eventually heard USR1
    sql_is 't|0' "SELECT count(*) >= 6, count(*) FILTER (WHERE position('data_base64' IN decode(sealed, 'base64')) > 0
        OR position('SignalJobs' IN decode(sealed, 'base64')) > 0) FROM copies"

    repeat() {
        sql "INSERT INTO letters SELECT sender, recipient, nonce, is_reply, sealed FROM copies" "$bell"
        eventually sql_is 0 'SELECT count(*) FROM letters'
    }
    repeat
    agent_stop birch KILL
    agent_start birch
    repeat
    sql "INSERT INTO letters SELECT sender, 'cedar', nonce, is_reply, sealed FROM copies" \
        "INSERT INTO letters SELECT sender, recipient, md5(nonce), is_reply, sealed FROM copies" \
        "INSERT INTO letters VALUES ('alder', 'birch', '', false, 'nonsense')" "$bell"
    eventually grep -q 'forged or altered' "$FLEET/cedar/agent.log"
    eventually grep -q 'forged or altered' "$FLEET/birch/agent.log"
    on ann@alder cancel --signal USR2 "$id"
    eventually heard USR1 USR2

    # Nor can it turn a signal for one id into a signal for another job.
    sql "INSERT INTO arrays (id, username, last, indices) VALUES ($id - 1, 'ann', $id, '1')"
    run -1 on ann@alder cancel --signal USR1 $((id - 1))
    sql "DELETE FROM arrays WHERE id = $id - 1"
    on ann@alder cancel --signal USR2 "$id"
    eventually heard USR1 USR2 USR2
    on ann@alder cancel "$id"
}

@test "a host serves only those whom it admits, and a name service that fails is not taken for a missing user" {
    local id passwd group
    id=$(on ann@alder submit --host birch -- id -u)
    same "$(on ann@alder logs -f "$id")" 61011
    passwd=$(<"$FLEET/birch/passwd") group=$(<"$FLEET/birch/group")
    refused() {
        run -1 on ann@alder logs "$id"
        [[ $output == *"$1"* ]] || fail "it says: $output"
    }
    rewrite "$FLEET/birch/group" 's/:ann,bob$/:bob/'
    refused 'the user ann is not in the group'
    same "$(on alder logs "$id")" 61011
    echo "$group" >"$FLEET/birch/group"
    rewrite "$FLEET/birch/passwd" 's/^ann:x:[0-9]*:/ann:x:0:/'
    refused 'fleet-root'
    rewrite "$FLEET/birch/passwd" "s/^ann:x:[0-9]*:/ann:x:$FLEET_UID:/"
    refused "an account of nigh's own"
    rewrite "$FLEET/birch/passwd" '/^ann:/d'
    refused 'there is no user ann on birch'

    mv "$PROGRAMS/nigh-groups" "$PROGRAMS/groups.kept"
    echo "$passwd" >"$FLEET/birch/passwd"
    run -1 on ann@alder logs "$id"
    mv "$PROGRAMS/groups.kept" "$PROGRAMS/nigh-groups"
    [[ $output == *'birch cannot look up the user ann; try again'* ]]
    eventually on ann@alder logs "$id"

    # A second uid of that name is not ann.
    echo 'ann:x:61021:61000::/:/bin/sh' >>"$FLEET/alder/passwd"
    local other=(on_run alder setpriv --reuid 61021 --regid 61000 --clear-groups "$PROGRAMS/nigh")
    run -1 "${other[@]}" logs "$id"
    (($("${other[@]}" submit -- true) < 1000000000))
}

@test "logs -f outlasts restarts, and a host that is silent or has gone is named" {
    local id ended
    ended=$(on ann@alder submit --host cedar -- sh -c 'echo kept | tee "$NIGH_RESULT"')
    mkfifo -m 666 go
    id=$(on ann@alder submit --host cedar -- sh -c 'echo first; cat go; echo last')
    on ann@alder logs -f "$id" >followed 2>notes 3>&- 4>&- &
    CHILD=$! CHILDREN+=("$!")
    eventually grep -q first followed
    on ann@alder wait "$ended"
    postgres_stop immediate
    eventually grep -q 'still following' notes
    same "$(on ann@cedar logs "$id")" first
    postgres_start
    eventually on ann@alder logs "$ended"
    host_stop cedar
    run -1 on ann@alder logs "$ended"
    [[ $output == *"the log of job $ended: the host cedar "* ]]
    run -1 on ann@alder cancel --signal CONT "$id"
    [[ $output == *'may not have got the signal: the host cedar '* ]]
    host_start cedar
    echo second >go
    wait "$CHILD"
    same "$(xargs <followed)" 'first second last'

    host_stop cedar
    on alder host remove cedar
    run -1 on ann@alder logs "$ended"
    [[ $output == *"the log of job $ended was on cedar, which has been removed"* ]]
    run -1 on ann@alder result "$ended"
    [[ $output == *"the result of job $ended was on cedar"* ]]
}
