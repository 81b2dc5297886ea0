# Completion of nigh for bash.

# @CANDIDATES@

_nigh() {
    local words current word offered=()
    # COMP_WORDS would split proximity=in and --socket=PATH.
    read -ra words <<<"${COMP_LINE:0:COMP_POINT}."
    current=${words[-1]%.}
    unset 'words[-1]'
    words[0]=${words[0]/#\~/$HOME}
    if [[ $current == --*=* ]]; then
        words+=("${current%%=*}")
        current=${current#*=}
    fi

    COMPREPLY=()
    while IFS=$'\t' read -r word _; do
        case $word in
        :files) offered=(-f) ;;
        ":command ${#words[@]}") offered=(-c) ;;
        :command*) offered=(-f) ;;
        "$current"*)
            [[ $current != *=* || $COMP_WORDBREAKS != *=* ]] || word=${word#*=}
            COMPREPLY+=("$word")
            ;;
        esac
    done < <(_nigh_candidates "$current" "${words[@]}")
    if ((${#offered[@]} > 0)); then
        compopt -o filenames 2>/dev/null || true
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "${offered[@]}" -- "$current" | sort -u)
    fi
}

complete -F _nigh nigh
