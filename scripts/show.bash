# How the demos print.

BOLD='' DIM='' PLAIN=''
if [[ -t 1 && -z ${NO_COLOR-} ]]; then
    BOLD=$'\e[1m' DIM=$'\e[2m' PLAIN=$'\e[0m'
fi

heading() {
    printf '\n%s\n' "$BOLD$*$PLAIN"
}

# show_command PROMPT ARG...: a nigh command, as one would type it.
show_command() {
    echo "  $DIM$1\$ nigh ${*:2}$PLAIN"
}
