#!/usr/bin/env bats
# The installed packages and Debian's PostgreSQL, as docs/fleet.md sets them up. It needs nigh-fleet's deb in
# /nigh/files. The tests go in order.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

URL=postgresql://nigh@localhost/nigh

fleet_is() {
    nigh fleet status --json | holds "$1"
}

@test "nigh alone needs no libpq, and says which package a fleet needs" {
    dpkg-query --show --showformat '${Depends}' nigh | not grep libpq
    refused 'needs the package nigh-fleet' nigh fleet init "$URL"
}

@test "init starts the unit, which runs without privileges, and a user's job goes through the fleet" {
    printf '%s\n' '[agent]' 'shared-directories = /var/tmp' >>/etc/nigh/nighd.conf
    dpkg --install /nigh/files/nigh-fleet_*.deb
    exits 3 systemctl is-active nigh-fleet
    systemctl unmask postgresql
    systemctl start postgresql
    runuser -u postgres -- psql -c "CREATE ROLE nigh LOGIN CREATEROLE PASSWORD 'sesame'" -c 'CREATE DATABASE nigh OWNER nigh'
    nigh fleet init "$URL" --lease 2m --password-file - <<<sesame
    systemctl is-enabled nigh-fleet
    eventually fleet_is '.dispatcher == "guest"'
    pid=$(systemctl show --property MainPID --value nigh-fleet)
    same "$(ps -o user:20= -p "$pid") $(awk '/^(CapBnd|Seccomp):/ { print +$2 }' "/proc/$pid/status" | xargs)" 'nigh-fleet 0 2'

    id=$(as ann nigh submit -- id -un)
    ((id >= 1000000000))
    as ann nigh wait "$id"
    same "$(as ann nigh logs "$id")" ann
    nigh doctor --json | holds '.checks | .fleet.ok and .database.ok and .tls.ok'
}

@test "an upgrade restarts nigh-fleet and disturbs no job, and removal stops it" {
    id=$(as ann nigh submit -- sh -c 'echo >>starts; until test -e release; do sleep 1; done')
    eventually test -e starts
    pid=$(systemctl show --property MainPID --value nigh-fleet)
    dpkg --install /nigh/package.deb /nigh/files/nigh-fleet_*.deb
    not same "$(systemctl show --property MainPID --value nigh-fleet)" "$pid"
    touch release
    eventually fleet_is .dispatcher
    as ann nigh wait "$id"
    same "$(wc -l <starts)" 1
    nigh fleet leave
    dpkg --purge nigh-fleet
    not pgrep nigh-fleet
    as ann nigh run -- true
}
