# A gateway for the test's agent. Source it after harness.bash.

GATEWAY_PREFIX=()

gateway_settled() {
    [[ -s $T/gateway.url ]] || process_ended "$GATEWAY"
}

# start_gateway [OPTION...]: sets GATEWAY and GATEWAY_URL, which has no final slash.
start_gateway() {
    : >"$T/gateway.url"
    background "${GATEWAY_PREFIX[@]}" "$PROGRAMS/nigh-gateway" --listen 127.0.0.1:0 "$@" </dev/null >"$T/gateway.url" 2>"$T/gateway.log"
    GATEWAY=$CHILD
    eventually gateway_settled
    read -r GATEWAY_URL <"$T/gateway.url" || fail "the gateway did not start: $(<"$T/gateway.log")"
}

# http STATUS VERB PATH [CURL_OPTION...]: with $TOKEN, if set. Leaves the answer in $T/head and $T/body.
http() {
    local status
    status=$(curl -sS --noproxy '*' --max-time "$PATIENCE" -X "$2" -D "$T/head" -o "$T/body" -w '%{http_code}' \
        ${TOKEN:+-H "Authorization: Bearer $TOKEN"} "${@:4}" "$GATEWAY_URL$3")
    [[ $status =~ ^($1)$ ]] || fail "$2 $3: got $status, wanted $1: $(<"$T/body")"
}
