#!/usr/bin/env bats
# The bounds on connections never shut out the calls that make room.

# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"

# crowd UID ARG...: leaves rude.py connected as that user, with its report in the file `report`.
crowd() {
    : >report
    background setpriv --reuid "$1" --regid "$1" --groups "$GROUP" env PATH=/usr/bin:/bin python3 rude.py --stay "${@:2}" \
        </dev/null >report
    eventually test -s report
}

start_shared() {
    share_programs
    cp "$CHECKOUT/tests/e2e/rude.py" .
    start_agent --group "$GROUP"
}

shuts_down() {
    nigh shutdown
    eventually process_ended "$AGENT"
    wait "$AGENT"
    AGENT=''
}

@test "with 512 open waits, their user can cancel and root can shut down" {
    start_shared
    ann submit -- sleep 600
    ann submit --name second -- sleep 600
    ann submit -- sleep 600
    submit_held
    crowd 61001 frames Wait '{"ids": [1]}' --deaf --connections 512
    holds '.open == 512' report
    refused 'connections-max' ann wait 1
    refused 'connections-max' ann run -- true
    ann cancel --name second
    busctl=(busctl --address "unix:path=$NIGH_SOCKET" call org.nigh.Agent1 /org/nigh/Agent1 org.nigh.Agent1)
    setpriv --reuid 61001 --regid 61001 --groups "$GROUP" "${busctl[@]}" Cancel s '{"ids": [3]}'
    eventually state cancelled 2 3
    crowd 0 frames Wait '{"ids": [1]}' --deaf --connections 512
    refused 'connections-max' nigh wait 4
    shuts_down
}

@test "with all users' connections at their bound, and the refused ones too, likewise" {
    start_shared
    ann submit -- sleep 600
    prlimit --pid "$AGENT" --nofile=512:
    for uid in 61001 61002 61003 61004 61005; do
        crowd "$uid" frames Status '{}' --half --connections 400
    done
    refused 'short of descriptors' nigh status
    ann cancel 1 --json | holds '.[0].id == 1'
    shuts_down
}
