#!/usr/bin/env bats
# The help names every command, and only the options that a command takes.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

all_commands() {
    nigh help --all | sed -En 's/^  ([a-z-]+( [a-z-]+)?)  +.*/\1/p'
}

options_of() {
    nigh help "$@" | grep -oE '^  (-., )?--[a-z-]+' | grep -oE -e '--.*'
}

@test "the first help begins with the everyday commands, and names all the others" {
    nigh --help >overview
    same "$(sed -n '/^Everyday commands:/,/^$/s/^  \([a-z]*\).*/\1/p' overview | head -n 3 | xargs)" 'submit run list'
    all_commands >commands
    grep -qx 'policy use' commands
    while read -r first second; do
        grep -qE "\\b$first${second:+ ([a-z]+[|])*$second}\\b" overview
    done <commands
}

@test "every command has help with examples, in 80 columns" {
    { nigh --help && nigh help --all; } >everything
    while read -ra words; do
        nigh help "${words[@]}" | tee -a everything | grep -x 'Examples:' >/dev/null
    done < <(all_commands && printf 'plan %s\n' assign workflow train)
    same "$(awk 'length > 80' everything)" ''
}

@test "a command refuses the job options that its help leaves out" {
    same "$(comm -23 <(options_of submit | sort) <(options_of run | sort) | xargs)" \
        '--after-each --array --batch --each --key --null --retries --retry-delay'
    same "$(comm -23 <(options_of submit | sort) <(options_of template add | sort) | xargs)" \
        '--after --after-any --after-each --after-failure --after-start --array --batch --begin --each --key --null'
    exits 2 nigh run --key k -- true
    refused '--retries is not for .nigh run' nigh run --retries 1 -- true
    refused '--key is for one job' nigh template add t --key k -- true
    refused '--after-any is for one job' nigh template add t --after-any 1 -- true
    refused '--stdin cannot change' nigh set 1 --stdin file
}
