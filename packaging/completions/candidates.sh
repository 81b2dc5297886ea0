# shellcheck shell=bash
# This part is the same for bash and zsh.

# COMMAND, OPTION, VALUE and HELP, with - for none. A command's own row has its arguments as the value.
_nigh_table() {
    cat <<'END_OF_TABLE'
@TABLE@
END_OF_TABLE
}

# _nigh_field COMMAND OPTION: the value, of a global option too. Fails if there is no such row.
_nigh_field() {
    _nigh_table | awk -F '\t' -v name="$1" -v option="$2" \
        '($1 == name || $1 == "-") && $2 == option { print $3; found = 1; exit } END { exit !found }'
}

# _nigh_commands GROUP: the words that can follow it.
_nigh_commands() {
    _nigh_table | awk -F '\t' -v group="${1:+$1 }" '$2 == "-" && substr($1, 1, length(group)) == group {
        several = split(substr($1, length(group) + 1), words, " ") > 1
        if (!seen[words[1]]++) print words[1] (several ? "" : "\t" $4) }'
}

# The latest rows of the table on stdin, by their ids.
_nigh_ids() {
    awk '$1 ~ /^[0-9]+$/ { $1 = $1 "\t"; print }' | tail -n 1000
}

# _nigh_values VALUE SOCKET PROGRAM: for what --help calls VALUE.
_nigh_values() {
    case " ${1# }" in
    *' policy'*)
        "$3" ${2:+"--socket=$2"} policy list --json 2>/dev/null | grep -oE '"name": ?"[[:alnum:]._-]+"' | cut -d '"' -f 4
        [[ $1 != *FILE* ]] || echo :files
        ;;
    ' workflow') "$3" ${2:+"--socket=$2"} workflow show 2>/dev/null | _nigh_ids ;;
    *[\ \[]ID*) "$3" ${2:+"--socket=$2"} list 2>/dev/null | _nigh_ids ;;
    ' host') "$3" ${2:+"--socket=$2"} host list 2>/dev/null | awk 'NR > 1 { print $1 }' ;;
    ' HOW') printf '%s\n' freeze weight requeue never ;;
    ' CLASS') printf '%s\n' time bandwidth auto ;;
    ' STATE') printf '%s\n' queued running frozen 'done' failed cancelled lost unfinished ended ;;
    ' OPTION') _nigh_table | awk -F '\t' '$1 == "set" && $2 ~ /^--/ && $2 !~ /^--(unset|json|socket|help|version)/ { print substr($2, 3) }' ;;
    ' SUBJECT KEY=VALUE'*) printf 'proximity=%s\n' in near distant out closed ;;
    *FILE* | *PATH* | *DIR* | *TRACE*) echo :files ;;
    *) [[ ! $1 =~ ^[a-z-]+([|][a-z-]+)+$ ]] || tr '|' '\n' <<<"$1" ;;
    esac
}

# _nigh_candidates CURRENT PROGRAM WORD...: one a line, each with any help after a tab.
# ":files" asks for file names, and ":command N" says that a job's command starts after N words.
_nigh_candidates() {
    local current=$1 program=$2 name='' arguments='' option='' value='' socket='' word count=1 given=0
    shift 2
    for word in "$@"; do
        count=$((count + 1))
        if [[ -n $option ]]; then
            [[ $option != --socket ]] || socket=$word
            option=''
        elif [[ $arguments == ' NAME '* && $word != -* ]] && ((given == 0)); then
            given=1
        elif [[ $arguments == *'-- COMMAND'* && ($word == -- || $word != -*) ]]; then
            [[ $word == -- ]] || count=$((count - 1))
            echo ":command $count"
            return
        elif [[ $word == --socket=* ]]; then
            socket=${word#*=}
        elif [[ $word == -* ]]; then
            if value=$(_nigh_field "$name" "$word") && [[ $value != - ]]; then option=$word; fi
        elif [[ $name == help ]]; then
            _nigh_commands "$word"
            return
        elif [[ -z $arguments ]]; then
            name=${name:+$name }$word
            arguments=$(_nigh_field "$name" -)
        else
            given=$((given + 1))
        fi
    done

    if [[ -n $option ]]; then
        [[ $option != --policy ]] || value="policy $value"
        [[ $option != --host || $name == 'fleet init' ]] || value=host
        _nigh_values "$value" "$socket" "$program"
    elif [[ $current == -* ]]; then
        _nigh_table | awk -F '\t' -v name="$name" -v whole="$arguments" \
            '$1 == (whole ? name : "-") && $2 != "-" { print $2 "\t" $4 }'
    elif [[ -z $arguments || $name == help ]]; then
        _nigh_commands "${name#help}"
    elif [[ $arguments == ' NAME '* ]] && ((given == 0)); then
        return
    elif [[ $name == workflow\ * && $arguments == *ID* ]]; then
        _nigh_values workflow "$socket" "$program"
    elif [[ $name == host\ * && $arguments == *HOST* ]]; then
        _nigh_values host "$socket" "$program"
    elif [[ $arguments == *'-- COMMAND'* ]]; then
        echo ":command $count"
    elif [[ $name == policy\ * && $arguments == *NAME* ]]; then
        _nigh_values "policy $arguments" "$socket" "$program"
    elif [[ $arguments != ' SUBJECT '* ]] || ((given > 0)); then
        _nigh_values "$arguments" "$socket" "$program"
    fi
}
