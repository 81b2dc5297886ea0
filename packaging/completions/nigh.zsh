#compdef nigh

# @CANDIDATES@

_nigh() {
    local line result=1
    local -a before=("${(@Q)words[1,CURRENT-1]}") described
    before[1]=${before[1]/#\~/$HOME}
    if [[ $PREFIX == --*=* ]]; then
        before+=("${PREFIX%%=*}")
        compset -P 1 '*='
    fi
    for line in ${(f)"$(_nigh_candidates "$PREFIX" "${before[@]}")"}; do
        case $line in
        :files) _files && result=0 ;;
        :command*)
            shift ${line#* } words
            ((CURRENT -= ${line#* }))
            _normal
            return
            ;;
        *) described+=("${line/$'\t'/:}") ;;
        esac
    done
    _describe nigh described && result=0
    return result
}

_nigh "$@"
