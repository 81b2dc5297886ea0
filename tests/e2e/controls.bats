#!/usr/bin/env bats
# The I/O class that goes with a job's need. tests/vm/controls.bats has the controls that take cgroup v2 alone.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# classes_are ID CLASS...: what its threads have, in alphabetical order.
classes_are() {
    local threads found
    threads=$(find "$(field "$1" cgroup)" -name cgroup.threads -exec cat {} +)
    found=$(xargs -n 1 ionice -p <<<"$threads" | sed 's/none: prio [04]/none/')
    same "$(sort <<<"$found" | paste -sd ,)" "$(IFS=, && echo "${*:2}")"
}

THREADS='import threading, time
threading.Thread(target=time.sleep, args=[600]).start()
print("ready", flush=True)
time.sleep(600)'

@test "every thread of a distant job is in the idle I/O class, until the job is needed" {
    start_agent
    context ann distant
    submit --for ann --delegate -- python3 -c "$THREADS"
    eventually logged 1 ready
    eventually classes_are 1 idle idle
    context ann in
    eventually classes_are 1 none none
    context ann distant
    eventually classes_are 1 idle idle

    # The next agent knows nothing of what this one did.
    stop_agent KILL
    start_agent
    context ann near
    eventually classes_are 1 none none
}

@test "an ionice of the submitter's or the job's own outlasts changes of need" {
    start_agent --slots 4
    context ann distant
    ionice -c 3 "$PROGRAMS/nigh" submit --for ann -- sleep 600
    ionice -n 6 "$PROGRAMS/nigh" submit --for ann -- sleep 600
    submit --for ann -- sh -c 'ionice -c 3 sh -c "echo ready; exec sleep 600" & exec sleep 600'
    eventually logged 3 ready
    eventually classes_are 3 idle idle
    classes_are 2 'best-effort: prio 6'
    context ann in
    eventually classes_are 3 idle none
    classes_are 1 idle
    classes_are 2 'best-effort: prio 6'
}

@test "a job that a distant job submits does not inherit the class" {
    start_agent
    context ann distant
    context ben near
    submit_script --for ann <<END
until ionice | grep -q idle; do sleep 0.02; done
"$PROGRAMS/nigh" submit --for ben -- ionice
END
    eventually logged 2 none
}

@test "a policy without the controls lifts them, and bad ones are refused" {
    start_agent
    context ann distant
    submit --for ann -- sleep 600
    eventually classes_are 1 idle
    write_policy plain.conf '/^(io-|memory-)/d'
    nigh policy use plain.conf
    eventually classes_are 1 none

    write_policy bad.conf 's/= idle/= realtime/'
    refused 'bad.conf:[0-9]+: io-class: .*normal.*idle' nigh policy check bad.conf
    write_policy bad.conf 's/^io-weight = 10$/io-weight = 0/'
    refused 'io-weight: .*1 to 10000' nigh policy check bad.conf
    for part in 10 1G 91% -1% 5%% %; do
        write_policy bad.conf "s/= 10%/= $part/"
        refused 'memory-protection: .*from 0% to 90%' nigh policy check bad.conf
    done
    for part in 0 '2.5 %'; do
        write_policy good.conf "s/= 10%/= $part/"
        nigh policy check good.conf
    done
}
