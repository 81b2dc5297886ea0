#!/usr/bin/env bats
# A real shortage of memory.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# submit_as USER SCRIPT [OPTION...]: prints the id.
submit_as() {
    as "$1" "$PROGRAMS/nigh" submit "${@:3}" -- sh -c "$2"
}

stalled() {
    grep -qE '^some avg10=([5-9]|[0-9]{2,})\.' /proc/pressure/memory
}

cache_below() {
    (($(cgroup_value "$1/memory.stat" file) < $2 << 20))
}

@test "a shortage holds jobs back, then takes frozen jobs' cache, then ends only the hog" {
    local available frozen cgroup thrasher hog late
    available=$(available_mib)
    printf '%s\n' '[agent]' 'slots = 8' 'policy = context' "pressure-below = $((available - 170))M" \
        'pressure-patience = none' >/etc/nigh/nighd.conf
    nigh reload
    frozen=$(submit_as ben "dd if=/dev/zero of=cached bs=1M count=40 conv=fsync; $(holding 40)" --for away)
    eventually logged "$frozen" holding
    as ben "$PROGRAMS/nigh" context set away proximity=out
    cgroup=$(field "$frozen" cgroup)

    # Stalls alone are no shortage.
    truncate -s 200M sparse
    thrasher=$(submit_as ben 'while :; do cat sparse; done >/dev/null' --memory 16M)
    eventually stalled
    nigh status --json | holds '.pressure | .psi and (.short | not)'
    not cache_below "$cgroup" 30

    hog=$(submit_as ann "$(holding 240)" --priority 9)
    eventually logged "$hog" holding
    eventually cache_below "$cgroup" 4
    late=$(submit_as ben true)
    job "$late" '.state == "queued" and .reason == "the host is short of memory"'
    state running "$hog"

    sed -i 's/none/2s/' /etc/nigh/nighd.conf
    nigh reload
    eventually job "$hog" '.state == "cancelled" and (.reason | test("given up"))'
    eventually state 'done' "$late"
    state frozen "$frozen"
    state running "$thrasher"
    nigh cancel "$frozen" "$thrasher"
}
