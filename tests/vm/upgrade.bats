#!/usr/bin/env bats
# From the first release's deb to this one, and from this one to the next. It needs a guest without nigh, and
# both packages in /nigh/files. The tests go in order.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

upgrade() {
    dpkg --install /nigh/files/nigh_*.deb
}

keeper_is_current() {
    "$@" status --json >report && holds '.keeper_outdated == null' report &&
        [[ /proc/$(jq .keeper_pid report)/exe -ef /usr/libexec/nigh/nigh-keeper ]]
}

has_begun() {
    same "$("$@" logs "$JOB")" before
}

# hold_job NIGH...: it runs until the file `go` is there, and then exits with 7.
hold_job() {
    JOB=$("$@" submit --for alice -- sh -c 'echo before; until test -e go; do sleep 1; done; echo after; exit 7')
    eventually has_begun "$@"
}

ends_whole() {
    exits 7 "${@:2}" wait "$1"
    same "$("${@:2}" logs "$1" | xargs)" 'before after'
}

own() {
    XDG_RUNTIME_DIR=/run/user/$(id -u ann) as ann nigh "$@"
}

@test "the released keeper's jobs go on, and it is replaced when they have ended" {
    dpkg --install /nigh/files/release/nigh.deb
    loginctl enable-linger ann
    systemctl start "user@$(id -u ann)"
    systemctl --user --machine ann@ start nighd
    hold_job nigh
    frozen=$JOB
    context alice out
    hold_job own
    upgrade
    state frozen "$frozen"
    nigh status | grep 'Keeper.*drain --wait'
    nigh run -- true
    context alice in
    touch go
    ends_whole "$frozen" nigh
    ends_whole "$JOB" own
    eventually keeper_is_current nigh
    eventually keeper_is_current own
    nigh run -- true
    own run -- true
}

@test "the next upgrade leaves a new keeper with the jobs that were running" {
    keeper=$(systemctl show --property MainPID --value nigh-keeper)
    hold_job nigh
    running=$JOB
    hold_job own
    upgrade
    keeper_is_current nigh
    eventually keeper_is_current own
    same "$(systemctl show --property MainPID --value nigh-keeper)" "$keeper"
    state running "$running"
    touch go
    ends_whole "$running" nigh
    ends_whole "$JOB" own
    job "$running" '.usage.source == "ebpf"'
}

@test "the new keeper stops cleanly" {
    nigh shutdown
    eventually exits 3 systemctl is-active --quiet nigh-keeper
    same "$(systemctl show --property Result --value nigh-keeper)" success
}
