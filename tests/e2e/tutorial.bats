#!/usr/bin/env bats
# Runs the commands of docs/tutorial.md, and compares their output with what the page shows.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# The harness's own would add options.
nighd() {
    enter_home
    exec "$PROGRAMS/nighd" "$@"
}

# Fills COMMANDS and OUTPUTS from the page's console blocks.
# shellcheck disable=SC2016 # The backticks are Markdown.
read_page() {
    local line
    COMMANDS=() OUTPUTS=()
    while IFS= read -r line; do
        case $line in
        '```'*) ;;
        '$ '*) COMMANDS+=("${line:2}") OUTPUTS+=('') ;;
        *) OUTPUTS[-1]+=$line$'\n' ;;
        esac
    done < <(sed -n '/^```console$/,/^```$/p' "$CHECKOUT/docs/tutorial.md")
}

# shows FILE TEXT: "…" in the text stands for anything, and the widths of columns do not count.
shows() {
    local got wanted
    got=$(tr -s ' ' <"$1")
    wanted=$(tr -s ' ' <<<"$2" | sed -e 's/[][*?\\]/\\&/g' -e 's/…/*/g')
    # shellcheck disable=SC2053 # It is a pattern.
    [[ $got == $wanted ]] || fail "got:"$'\n'"$got"$'\n'"but the page shows:"$'\n'"$2"
}

# prints COMMAND TEXT
prints() {
    eval "$1" &>output || fail "$1 failed: $(<output)" || return
    shows output "$2"
}

# step COMMAND TEXT
step() {
    case $1 in
    nighd*'&')
        eval "$1" </dev/null &>agent.log 3>&- 4>&-
        AGENT=$!
        eventually agent_settled
        find_keeper
        # A host that lacks something, such as eBPF, gets a warning first.
        shows <(grep -w ready agent.log) "$2"
        ;;
    # A reader types slowly enough for the jobs to have started or ended.
    'nigh list'* | 'nigh why'*) eventually prints "$1" "$2" ;;
    *) prints "$1" "$2" ;;
    esac
}

@test "the tutorial's commands print what it shows, and leave nothing running" {
    need_cgroup
    read_page
    for n in "${!COMMANDS[@]}"; do
        step "${COMMANDS[n]}" "${OUTPUTS[n]}"
    done
    child_exits 0 "${AGENT:?the tutorial started no agent}"
    AGENT=''
}
