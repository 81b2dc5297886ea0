#!/usr/bin/env bats
# How the build gets a bpftool, on a mock of Ubuntu's files and of apt.
# shellcheck disable=SC2016 # the mocks' shells expand them

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# mock PATH SCRIPT: a program under /usr.
mock() {
    printf '#!/bin/sh\n%s\n' "$2" | install -D /dev/stdin "mock/$1"
}

# Ubuntu's wrapper, without the running kernel's tools.
mock_wrapper() {
    need_root
    mock sbin/bpftool 'echo "WARNING: bpftool not found for kernel" >&2; exit 2'
    mock bin/apt-get 'echo "$*" >>apt.log'
    mock bin/apt-cache :
}

mock_bpftool() {
    mock "$1" 'echo "Usage: bpftool gen object OUTPUT_FILE INPUT_FILE" >&2'
}

# on_mock SCRIPT ARG...: the host's own bpftools are out of its sight.
on_mock() {
    local path
    for path in /usr/bin/bpftool /usr/lib/linux-tools{/,-}*/bpftool; do
        [[ ! -e $path || -e mock/${path#/usr/} ]] || mock "${path#/usr/}" 'exit 2'
    done
    PATH=/usr/bin unshare --mount sh -c 'mount -t overlay -o "lowerdir=$0:/usr" mock /usr && exec "$@"' "$T/mock" \
        "$CHECKOUT/scripts/$1" "${@:2}"
}

@test "the bpftool on the PATH is taken if it works, and otherwise the newest kernel's that does" {
    mock_wrapper
    refused 'no bpftool that works' on_mock find-bpftool
    mock_bpftool lib/linux-tools-5.15.0-91/bpftool
    same "$(on_mock find-bpftool)" /usr/lib/linux-tools-5.15.0-91/bpftool
    mock_bpftool lib/linux-tools-5.15.0-100/bpftool
    mock lib/linux-tools-6.8.0-31/bpftool 'exit 127'
    same "$(on_mock find-bpftool)" /usr/lib/linux-tools-5.15.0-100/bpftool
    mock_bpftool sbin/bpftool
    same "$(on_mock find-bpftool)" /usr/sbin/bpftool
}

@test "a wrapper does not count as installed, and linux-tools-generic serves where apt has no bpftool" {
    mock_wrapper
    on_mock packages build
    grep -w linux-tools-generic apt.log
    not grep -w bpftool apt.log

    : >apt.log
    mock bin/apt-cache 'echo "$2 | 7.5.0 | main"'
    on_mock packages build
    grep -w bpftool apt.log
    not grep linux-tools apt.log

    : >apt.log
    mock_bpftool lib/linux-tools/6.8.0-31-generic/bpftool
    on_mock packages build
    not grep -E 'bpftool|linux-tools' apt.log
}
