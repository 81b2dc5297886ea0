#!/usr/bin/env bats
# The jobs that ../survival.bats left running, frozen and queued, after the reboot.

# shellcheck source=../harness.bash
source "$BATS_TEST_DIRNAME/../harness.bash"

JOBS=/var/tmp/survival

@test "after a reboot, jobs that were running are retried or lost as they asked, and queued ones run" {
    for id in 1 5 6; do
        background sh -c "echo >$JOBS/gate.$id"
    done
    for id in 1 5 6; do
        exits $((10 + id)) nigh wait "$id"
    done
    nigh list --json >listed
    holds 'map(.exit_code) == [11, null, null, null, 15, 16, 17, 18, 19, 20]' listed
    holds '.[0].attempt == 2 and (.[1:4] | all(.state == "lost"))' listed
    same "$(sort -n "$JOBS/starts" | paste -sd ' ')" '1 1 2 3 4 5 6 7 8 9 10'
}
