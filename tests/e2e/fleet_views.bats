#!/usr/bin/env bats
# A fleet's jobs from another host than the one that runs them. tests/fleet/views.bats has more.

# shellcheck source=fleet_views.bash
source "$BATS_TEST_DIRNAME/fleet_views.bash"

setup_file() {
    fleet_setup
    fleet_start alder birch
}

@test "a job is listed, explained, paused, cancelled and cleaned from another host, by its user only" {
    own=$(on ann@alder submit --local -- true)
    id=$(held ann@alder --host birch)
    eventually record_holds ann@alder "$id" '.state == "running"'
    on ann@alder list --json | holds "map([.id, .host, .local, .user]) ==
        [[$own, \"alder\", true, \"ann\"], [$id, \"birch\", false, \"ann\"]] and (.[0] | keys) == (.[1] | keys)"
    on ann@alder list | grep -E "^$id +running +birch "
    on ann@alder show --json | holds ".id == $id and .pid > 0"
    on ann@alder why "$id" | grep "is running on birch"
    on ann@alder why "$own" | grep -- --local

    same "$(on bob@birch list --json)" '[]'
    for command in show wait cancel; do
        refused "no job $id of yours" on bob@birch "$command" "$id"
    done
    refused "job $own has already ended" on ann@alder pause "$own" "$id"
    eventually on ann@alder pause "$id"
    record_holds ann@birch "$id" '.state == "frozen" and .paused'
    on alder cancel "$id"
    exits 1 on ann@alder wait --all 2>wait.err
    grep "job $id was cancelled" wait.err
    on ann@alder wait --all

    on ann@alder events --no-follow | jq -s "map(select(.id == $id and (.type | IN(\"submitted\", \"state\"))) | [.state, .host])" |
        holds '. == [["queued", null], ["running", "birch"], ["frozen", "birch"], ["cancelled", "birch"]]'
    call ann@alder Overview '{}' | holds "[.ended[] | [.id, .host]] == [[$id, \"birch\"], [$own, \"alder\"]]"
    on ann@alder clean "$own" "$id"
    same "$(on alder list --json)" '[]'
}
