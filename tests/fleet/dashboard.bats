#!/usr/bin/env bats
# The dashboard on a fleet, in a real browser.
# shellcheck disable=SC2016,SC2119

source "$BATS_TEST_DIRNAME/../browser/browser.bash"
source "$BATS_TEST_DIRNAME/../e2e/fleet.bash"

setup_file() {
    start_browser
    fleet_setup
    fleet_start alder birch
}

teardown_file() {
    stop_browser
    fleet_teardown
}

@test "the page has the hosts, each job's host and its output, and says when the fleet cannot be reached" {
    local id
    id=$(on ann@alder submit --host birch --name far -- sh -c 'echo "hello from $NIGH_HOST"; exec sleep 1000')
    on ann@alder service add docs -- sleep 1000
    NIGH_SOCKET=$FLEET/alder/socket start_gateway
    visit "$GATEWAY_URL/#token=$(on ann@alder token create page --scope read,context,control)"
    page 'text("#hosts tr:nth-child(1)").includes("this host") && /birch[^]*up[^]*1 of 2/.test(text("#hosts tr:nth-child(2)"))'
    page "text('[data-key=\"$id\"] .about').includes('on birch')"
    page 'text("#subjects").includes("1 service")'
    click "[data-key=\"$id\"] button"
    page 'text("#log").includes("hello from birch") && /Host\s+birch/.test(text("#facts"))'
    click '#close'

    postgres_stop
    page 'text("#fleet-notice").includes("The fleet cannot be reached") && text("#groups").includes("docs")'
    postgres_start
    page 'text("#fleet-notice") === "" && $("#hosts").checkVisibility()'
}
