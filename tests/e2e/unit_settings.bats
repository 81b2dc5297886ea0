#!/usr/bin/env bats
# Settings that a service manager's units have a say in, with the agent and the keeper started as those do.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

start_keeper() {
    need_cgroup
    {
        enter_home
        exec "$PROGRAMS/nighd" --config "$T/nighd.conf" --keeper "$@"
    } </dev/null &>keeper.log 3>&- 4>&- &
    KEEPER=$!
    eventually test -S state/keeper.sock
}

@test "the keeper's service follows state-dir and probes" {
    configure agent "state-dir=$T/state" probes=no
    mkdir -m 700 state
    start_keeper -- --thaw-after 1m
    start_agent --join-keeper
    nigh status --json | holds '.host.usage_source == "cgroup"'
    grep -az -- --no-probes "/proc/$KEEPER/cmdline"
    nigh run -- true
}

@test "a state-dir or socket that the service contradicts is refused, at the start and by reload" {
    mkdir -m 700 state
    start_keeper --state-dir "$T/state"
    start_agent --join-keeper
    for key in state-dir socket; do
        printf '[agent]\n%s = %s\n' "$key" "$T/elsewhere" >nighd.conf
        refused "$key = $T/elsewhere cannot take effect" nigh reload
        exits 2 nighd --join-keeper
    done
    ln -s state alias
    printf '[agent]\nstate-dir = %s\n' "$T/alias/" >nighd.conf
    nigh reload
}

@test "a host that was running with such a file keeps its store, and is told" {
    configure agent "state-dir=$T/elsewhere"
    start_agent
    submit_held
    started 1
    for _ in upgrade restart; do
        stop_agent TERM
        start_agent --join-keeper
        state running 1
        grep 'state-dir = .* cannot take effect' agent.log
    done
    [[ ! -e elsewhere ]]
    printf '[agent]\nstate-dir = %s\n' "$T/third" >nighd.conf
    refused 'cannot take effect' nigh reload
}
