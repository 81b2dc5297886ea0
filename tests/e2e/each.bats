#!/usr/bin/env bats
# `nigh submit --each`.
# shellcheck disable=SC2016

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# got ID ITEM: that job, a `printf %s`, printed exactly this.
got() {
    cmp <(nigh logs "$1") <(printf %s "$2")
}

@test "each line reaches its job as one argument, byte for byte" {
    start_agent
    items=('a b' "it's \"so\"" '$(touch oops); *' ' padded' 'back\slash' '{}' '#1' $'caf\xe9' 'żółć')
    printf '%s\n' "${items[@]}" >list
    same "$(nigh submit --each list --for alice -- printf %s {})" "$(seq 9)"
    nigh wait --all
    for i in "${!items[@]}"; do
        got $((i + 1)) "${items[i]}"
    done
    job 9 '.for == "alice"'
    [[ ! -e oops ]]
}

@test "with -0 an item may hold newlines, and only empty ones are dropped" {
    start_agent
    printf 'two\nlines\r\n\0\0 \0\xef\xbb\xbflast' | nigh submit --each - -0 --json -- printf %s {} |
        holds '.ids == [1, 2, 3]'
    nigh wait --all
    got 1 $'two\nlines\r\n'
    got 2 ' '
    got 3 $'\xef\xbb\xbflast'
}

@test "a byte order mark, any line ending and blank lines make no difference" {
    start_agent
    printf '\xef\xbb\xbfa\r\n\r\n \t\r\nb\rc\n\n\xef\xbb\xbfd' | nigh submit --each - -- true {}
    nigh list --json | holds 'map(.argv[1]) == ["a", "b", "c", "d"]'
    printf '\r\n' | nigh submit --each - --json -- true {} | holds '.ids == []'
}

@test "the item takes every {}, or else comes last" {
    start_agent
    echo a | nigh submit --each - -- true {} and {}
    echo b | nigh submit --each - -- true -k
    nigh list --json | holds 'map(.argv) == [["true", "a", "and", "a"], ["true", "-k", "b"]]'
}

@test "a mistake is named, and queues nothing" {
    start_agent
    printf 'a\nb\n' >list
    printf 'a\nb\0c\0' >ended
    printf '\xff\xfea\0\n\0' >wide
    refused 'whole argument' nigh submit --each list -- sh -c 'gzip {}'
    refused 'whole argument' nigh submit --each list -- cp {} {}.old
    refused 'no command' nigh submit --each list
    refused 'missing: No such file' nigh submit --each missing -- true
    refused 'ended: line 2: .*-0' nigh submit --each ended -- true
    refused 'line 2: ends in a space' nigh submit --each - -- true <<<$'a\nb \r'
    refused 'leave out -0' nigh submit --each list -0 -- true
    refused 'UTF-16' nigh submit --each wide -- true
    refused 'UTF-16' nigh submit --each wide -0 -- true
    refused '--key' nigh submit --each list --key k -- true
    refused 'one list' nigh submit --each list --each list -- true
    refused 'not both' nigh submit --each list --batch list -- true
    refused '--each' nigh submit -0 -- true
    refused '77' nigh submit --each list --after 77 -- true
    nigh list --json | holds '. == []'
}
