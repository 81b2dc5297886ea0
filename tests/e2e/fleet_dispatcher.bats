#!/usr/bin/env bats
# A fleet's dispatcher. tests/fleet/dispatcher.bats has the slower cases.

# shellcheck source=fleet_dispatcher.bash
source "$BATS_TEST_DIRNAME/fleet_dispatcher.bash"

setup_file() {
    fleet_setup
    fleet_start alder birch
}

@test "a dispatcher that exits hands over at once, and the next carries on from the tables" {
    local first after unless held old epoch
    sql "UPDATE leader SET lease = '1 h', until = now() + '1 h'"
    first=$(put_held --retries 1)
    after=$(put --after "$first" -- true)
    unless=$(put --after-failure "$first" -- true)
    held=$(put --hold -- true)
    comes_to "$first" state running
    comes_to "$after" why,reason 'dependency|waiting for 1 earlier job'

    old=$(leader) epoch=$(sql 'SELECT epoch FROM leader')
    link_stop "$old"
    eventually sql_is t "SELECT host <> '$old' FROM leader"
    link_start "$old"
    run sql_as "$old" "SELECT nigh.leader_round('{\"epoch\": $epoch}')"
    [[ $status != 0 && $output == *'elected another dispatcher'* ]]

    touch "go.$first"
    comes_to "$after" state "done"
    row_is "$unless" state,why,other "cancelled|dependency-succeeded|$first"
    row_is "$held" state,reason 'queued|paused by hand'
    same "$(<starts)" "$first"
    sql_is 0 'SELECT count(*) FROM attempts'
}

@test "a forged or malformed row fails with a reason, and the dispatcher goes on" {
    sql "SELECT post('alder', 'cancel', '{\"ids\": [1e400]}'), post('x', 'reports', '{\"sealed\": [7]}'), post('x', '?', '1')"
    forge 2000000001 '{"argv": '
    forge 2000000002 '{"argv": ["touch", "ran"]}'
    comes_to 2000000001 "state, reason LIKE '%not valid%'" 'failed|t'
    comes_to 2000000002 "state, attempt, reason LIKE 'every host%refused it%seal%'" 'failed|0|t'
    eventually sql_is 0 'SELECT count(*) FROM inbox'
}
