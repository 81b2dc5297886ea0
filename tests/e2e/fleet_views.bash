# For the tests of following and steering a fleet's jobs.
# shellcheck source=fleet.bash
source "${BASH_SOURCE[0]%/*}/fleet.bash"

# held WHO [OPTION...]: a job that runs until the file release.ID exists.
held() {
    on "$1" submit "${@:2}" -- sh -c "exec $WORKLOAD hold release.\$NIGH_JOB_ID"
}

# record_holds WHO ID JQ
record_holds() {
    on "$1" list --json | holds "map(select(.id == $2))[0] | $3"
}

# call WHO METHOD REQUEST
call() {
    on_run "$1" dbus-send --print-reply=literal "--peer=unix:path=$FLEET/${1#*@}/socket" /org/nigh/Agent1 \
        "org.nigh.Agent1.$2" "string:$3"
}

# with_token HOST TOKEN METHOD REQUEST
with_token() {
    call "$1" WithToken "{\"token\": \"$2\", \"method\": \"$3\", \"request\": $4}"
}

# start_on WHO NAME ARG...: nigh in the background, as $CHILD. Its output is in NAME.out and its own id in NAME.pid.
start_on() {
    on_run "$1" sh -c "echo \$\$ >$2.pid; exec \"\$@\"" sh "$PROGRAMS/nigh" "${@:3}" &>"$2.out" 3>&- 4>&- &
    CHILD=$!
    CHILDREN+=("$CHILD")
    eventually test -s "$2.pid"
}
