#!/usr/bin/env bats
# nigh backup and nighd --restore.
# shellcheck disable=SC2016

# shellcheck source=store.bash
source "$BATS_TEST_DIRNAME/store.bash"

state_digest() {
    find state -type f ! -name '*.lock' -print0 | sort -z | xargs -0 cat | cksum
}

token_names_are() {
    same "$(nigh token list --json | jq -r 'map(.name) | join(" ")')" "$*"
}

# Leaves the backup `saved`, and an agent that has since revoked a token and run jobs up to number 3.
back_up_and_go_on() {
    start_agent
    submit --key once -- echo first
    nigh wait 1
    nigh token create kept --scope read
    nigh token create stolen --scope read
    nigh backup saved
    nigh token revoke stolen
    submit -- echo second
    submit -- true
    nigh wait 2 3
    nigh clean 1 3
}

@test "a restore brings back jobs and logs, and keeps revocations and the highest id" {
    back_up_and_go_on
    same "$(stat -c %a saved)" 600
    end_agent
    nighd --restore saved
    start_agent
    same "$(nigh list --ids)" 1
    same "$(nigh logs 1)" first
    same "$(nigh submit --key once -- true)" 1
    token_names_are kept
    same "$(nigh submit -- true)" 4
    grep -x second state/replaced-*/logs/2.log
    ls state/replaced-*/nigh.db
}

@test "so does one over a damaged store, and over the empty one that took its place" {
    back_up_and_go_on
    for restarts in no yes; do
        end_agent
        seq 5000 >state/nigh.db
        if [[ $restarts == yes ]]; then
            refused 'damaged.*--restore' nighd
            start_agent
            submit -- true
            end_agent
        fi
        nighd --restore saved
        start_agent
        same "$(nigh logs 1)" first
        token_names_are kept
        last=$JOB
        submit -- true
        ((JOB > last))
    done
}

@test "a backup is restored on a new host, from a pipe too" {
    back_up_and_go_on
    end_agent
    discard_state
    nighd --restore <(cat saved)
    exits 1 compgen -G 'state/re*'
    start_agent
    same "$(nigh logs 1)" first
    submit -- true
    ((JOB > 3))
}

@test "after a restore no job runs a second time, and one that the keeper holds goes on" {
    start_agent --slots 1
    submit_held --retries 1 --retry-delay 0
    submit_held
    submit -- sh -c 'echo 3 >>starts; echo before; $WORKLOAD hold release.3; echo after'
    submit_held
    started 1
    nigh backup saved
    release 1 2
    eventually logged 3 before
    stop_agent KILL
    nighd --restore saved 2>message
    grep 'not started again: 2' message
    start_agent
    release 3 4
    nigh wait 3 4
    state lost 1 2
    starts_are 1 2 3 4
    same "$(nigh logs 3)" $'before\nafter'
}

@test "a bad file or a running agent is refused, and nothing is changed" {
    back_up_and_go_on
    refused 'another nighd is using' nighd --restore saved
    end_agent
    before=$(state_digest)
    head -c -1 saved >short
    head -c 5000 saved >shorter
    sed 's/^first$/forst/' saved >changed
    cat saved saved >twice
    printf 'nigh backup 1\n1 ../outside\nx' >climbing
    tar -cf archive.tar state
    : >empty
    refused 'No such file' nighd --restore missing
    refused 'Is a directory' nighd --restore state
    refused 'cut short' nighd --restore shorter
    for file in short changed twice climbing; do
        refused 'backup is damaged' nighd --restore "$file"
    done
    for file in archive.tar empty state/nigh.db; do
        refused 'did not write it' nighd --restore "$file"
    done
    same "$(state_digest)" "$before"
    exits 1 compgen -G 'state/re[ps]*'
}

@test "a restore that is cut short keeps the agent from starting until it is run again" {
    need_root
    back_up_and_go_on
    end_agent
    exits 137 strace -o calls --inject=renameat2:signal=KILL:when=2 \
        "$PROGRAMS/nighd" --config nighd.conf --state-dir state --restore saved
    refused 'restore was cut short' nighd
    nighd --restore saved
    start_agent
    same "$(nigh logs 1)" first
    same "$(nigh submit -- true)" 4
}

@test "a backup that fails or is stopped leaves the earlier one, and nothing else" {
    need_root
    start_agent
    mkdir backups
    nigh backup backups/saved --json | holds ".bytes > 0"
    cp backups/saved earlier
    submit -- seq 500000
    nigh wait 1
    refused 'cannot write backups/saved: File too large' prlimit --fsize=1000000 "$PROGRAMS/nigh" backup backups/saved
    exits 143 strace -o calls --inject=fsync:signal=TERM "$PROGRAMS/nigh" backup backups/saved
    refused 'not a regular file' nigh backup backups
    refused 'No such file' nigh backup nowhere/saved
    refused 'in the state directory' nigh backup state/nigh.db
    cmp backups/saved earlier
    same "$(ls -A backups)" saved
}

@test "a member cannot make a backup" {
    share_programs
    start_agent
    mkdir -m 777 open
    refused 'only root' as_user 61001 "$(id -g)" nigh backup open/saved
    same "$(ls -A open)" ''
}

@test "a backup is whole while jobs come and go, and while the store is locked" {
    start_agent
    seq 300 | nigh submit --each - -- echo >/dev/null
    nigh wait 20
    nigh backup saved
    hold_store 'BEGIN IMMEDIATE'
    nigh backup locked
    let_go
    end_agent
    discard_state
    nighd --restore saved
    start_agent
    same "$(nigh logs 20)" 20
    nigh list --json | holds 'length == 300'
}

@test "a copy that tar made of a stopped agent's state works too" {
    start_agent
    submit -- echo first
    nigh wait 1
    stop_agent TERM
    tar -cf nigh.tar --exclude='keeper.*' state
    mv state state.old
    tar -xpf nigh.tar
    start_agent
    same "$(nigh logs 1)" first
}
