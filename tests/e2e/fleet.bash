# The harness, with one fleet for a whole file; scripts/fleet.bash has the functions. A file begins with
#
#     setup_file() {
#         fleet_setup
#         fleet_start alder birch
#     }
#
# and each test then runs in a directory of its own, $T, which all hosts share.

# shellcheck source=harness.bash
source "${BASH_SOURCE[0]%/*}/harness.bash"
# shellcheck source=../../scripts/fleet.bash
source "$CHECKOUT/scripts/fleet.bash"

# The harness has just set these anew.
if [[ -d ${FLEET-}/programs ]]; then
    PROGRAMS=$FLEET/programs WORKLOAD=$FLEET/programs/workload
fi

fleet_setup() {
    need_root
    need_cgroup
    fleet_begin
    if [[ -d $FLEET/programs ]]; then
        install "$WORKLOAD" "$FLEET/programs/workload"
        WORKLOAD=$FLEET/programs/workload
    fi
    mkdir -m 1777 "$FLEET/reports"
    export ASAN_OPTIONS=log_path=$FLEET/reports/asan UBSAN_OPTIONS=log_path=$FLEET/reports/ubsan:print_stacktrace=1
    cd "$FLEET/shared" || return
}

# For a test that wants a fleet of its own: fleet_setup in it, and this in its teardown.
fleet_teardown() {
    local status=0
    [[ -d ${FLEET-} ]] || return 0
    cd / || return
    mapfile -t TREES < <(cat "$FLEET"/*/cgroup 2>/dev/null)
    if [[ -n $(ls "$FLEET/reports") ]]; then
        cat "$FLEET"/reports/*
        status=1
    fi
    fleet_end || status=1
    assert_nothing_left || status=1
    return "$status"
}

teardown_file() {
    fleet_teardown
}

setup() {
    CHILD='' CHILDREN=()
    [[ -d ${FLEET-} ]] || return 0
    T=$(mktemp -d "$FLEET/shared/test.XXXXXX")
    chmod 1777 "$T"
    cd "$T" || return
}

teardown() {
    kill -KILL "${CHILDREN[@]}" 2>/dev/null || true
    [[ -n ${BATS_TEST_COMPLETED-} ]] || fleet_logs
}

# sql_is VALUE QUERY
sql_is() {
    same "$(sql "$2")" "$1"
}
