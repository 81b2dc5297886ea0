#!/usr/bin/env bats
# After tests/vm/services.bats.

# shellcheck source=../services.bash
source "$BATS_TEST_DIRNAME/../services.bash"

@test "after a reboot a service starts with nobody calling nigh, and a paused one stays paused" {
    eventually python3 -c 'import socket; socket.create_connection(("127.0.0.1", 8000))'
    sleeps_and_answers '.job == 1'
    same "$(as ann nigh logs web | grep -c 'GET / ')" 4
    service held '.state == "paused"'
}
