#!/usr/bin/env bats

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "why names the jobs that hold a resource, but none of another user" {
    share_programs
    configure resources gpu=2
    start_agent --slots 4 --group 4000
    submit_held --resource gpu=1
    submit_held --resource gpu=1
    started 1
    started 2
    nigh submit --resource gpu=1 -- true
    as_user 4001 4000 nigh submit --resource gpu=1 -- true
    nigh why 3 --json | holds '.details + .changes | join(" ") |
        contains("It needs 1 gpu, and 2 of 2 are in use. The resource is held by jobs 1 and 2. It is next in line")'
    as_user 4001 4000 nigh why 4 --json | holds '.details | last == "It needs 1 gpu, and 2 of 2 are in use."'
}
