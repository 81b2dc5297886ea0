# A private agent, for the demo, the benchmarks and the soak. The caller sets PROGRAMS to the build folder and WORK to a
# temporary one, and calls stop_agent when it exits.
source "$(realpath "${BASH_SOURCE[0]%/*}")/kernel.bash"

AGENT=''

nigh() {
    "$PROGRAMS/nigh" "$@"
}

# start_agent CPUS OPTION...: the agent and its jobs keep to those CPUs. If it fails, $AGENT_LOG says why.
start_agent() {
    AGENT_STATE=$(mktemp -d "$WORK/agent.XXX")
    export NIGH_SOCKET=$AGENT_STATE.socket
    AGENT_LOG=$AGENT_STATE.log
    launch_agent "$@"
    await_agent
}

# launch_agent CPUS OPTION...: on the state of the last one.
launch_agent() {
    : >"$AGENT_LOG"
    # In a session of its own, so that Ctrl-C leaves it there to end its jobs.
    setsid taskset -c "$1" "$PROGRAMS/nighd" --config /dev/null --state-dir "$AGENT_STATE" \
        --socket "$NIGH_SOCKET" --group "$(id -g)" "${@:2}" </dev/null &>>"$AGENT_LOG" &
    AGENT=$!
}

await_agent() {
    until grep -qw ready "$AGENT_LOG"; do
        if process_ended "$AGENT"; then
            AGENT=''
            return 1
        fi
        sleep 0.01
    done
}

stop_agent() {
    [[ -n $AGENT ]] || return 0
    # An agent that is still starting does not answer yet.
    until nigh shutdown &>/dev/null || process_ended "$AGENT"; do
        sleep 0.1
    done
    wait "$AGENT" || true
    AGENT=''
}
