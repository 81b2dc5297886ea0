#!/usr/bin/env bats
# The parts of `make demo` that need little real time.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "without a cgroup to write, the demo says how to get one and compares in the simulator" {
    local stretch=${WORKLOAD%/*}/stretch
    share_programs
    install -D "$stretch" "$PROGRAMS/tests/stretch"
    cp -r "$CHECKOUT/scripts" .
    chmod -R a+rX scripts
    mkdir -m 1777 tmp

    TMPDIR=$T/tmp timeout "$PATIENCE" setpriv --reuid 61001 --regid 61001 --clear-groups \
        scripts/demo "$PROGRAMS" >out
    cat out
    grep -q 'nighd: .*cgroup' out
    grep -q 'sudo make demo' out
    grep -q '^SIMULATED' out
    grep -q 'times as many results in time (simulated)' out

    first_come=$(sed -nE 's/^ +first come first served.* ([0-9]+) of [0-9]+ in time.*/\1/p' out)
    adaptive=$(sed -nE 's/^ +adaptive.* ([0-9]+) of [0-9]+ in time.*/\1/p' out)
    ((first_come > 0 && adaptive > first_come))
    same "$(ls -A tmp)" ''
}

@test "the demo's web server falls asleep, and a request wakes it and is answered" {
    need_cgroup
    mkdir tmp
    (
        enter_home
        TMPDIR=$T/tmp exec timeout "$PATIENCE" "$CHECKOUT/scripts/demo" "$PROGRAMS" server
    ) >out 3>&- 4>&-
    cat out
    same "$(grep -cE '^  frozen +1  .*asleep' out)" 2
    same "$(grep -cE 'wakes it, and is answered in [0-9.]+ ms' out)" 2
    same "$(ls -A tmp)" ''
}
