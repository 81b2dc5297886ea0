# For the tests of a host's running of the fleet's jobs.
# shellcheck disable=SC2016 # the jobs' shells expand them

# shellcheck source=fleet.bash
source "${BASH_SOURCE[0]%/*}/fleet.bash"

NOTE_START='echo "$NIGH_JOB_ID.$NIGH_ATTEMPT@$NIGH_HOST" >>starts'

# send [OPTION...]: from alder, a job of ann's that notes its start.
send() {
    on ann@alder submit "$@" -- sh -c "$NOTE_START"
}

# send_lasting [OPTION...]: one that also notes its process and any SIGTERM, and runs until the file `release` exists.
# Sets JOB once it runs.
send_lasting() {
    JOB=$(on ann@alder submit "$@" -- sh -c "$NOTE_START"'
        trap "touch terminated; exit 1" TERM
        echo "$$ $NIGH_CGROUP" >"process.$NIGH_ATTEMPT"
        until test -e release; do sleep 0.05; done')
    eventually test -s process.1
    eventually stands "$JOB" running
}

stands() {
    sql_is "$2" "SELECT state FROM states WHERE job = $1"
}

# attempt_frozen_is 0|1 ATTEMPT: as the kernel has it.
attempt_frozen_is() {
    local cgroup
    read -r _ cgroup <"process.$2"
    grep -qx "frozen $1" "$cgroup/cgroup.events"
}

attempt_has_ended() {
    local pid
    read -r pid _ <"process.$1"
    process_ended "$pid"
}

started_are() {
    same "$(xargs <starts)" "$*"
}

# handed_back HOST ID PATTERN: for good, by the only host that it may use. It then fails without an attempt.
handed_back() {
    eventually sql_is 'failed|0' "SELECT state, attempt FROM states WHERE job = $2"
    grep -qE "$2.*handed back.*$3" "$FLEET/$1/agent.log"
    explains "$2" "$3"
}

explains() {
    on alder why "$1" | grep -qE "$2"
}

host_stands() {
    sql_is "$2" "SELECT state FROM hosts WHERE name = '$1'"
}

# Has the table `copies` keep every order.
copy_orders() {
    sql 'SET ROLE nigh' 'CREATE TABLE copies (LIKE orders)' \
        'CREATE FUNCTION copy_order() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO nigh_data.copies VALUES (NEW.*); RETURN NEW; END $$' \
        'CREATE TRIGGER copy_order AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION copy_order()'
}

# seal_for HOST PART...: with the key for orders and reports, which is derived from that host's.
seal_for() {
    python3 - "$(jq -r .key "$FLEET/$1/state/fleet")" "${@:2}" <<'END'
import base64, hmac, sys
key = hmac.digest(base64.b64decode(sys.argv[1]), b"key\0orders\0", "sha256")
print(hmac.digest(key, "".join(part + "\0" for part in sys.argv[2:]).encode(), "sha256").hex())
END
}

# sealed_reports HOST LIST: as that host's agent would send them.
sealed_reports() {
    jq -cn '$ARGS.positional' --args "$2" "$(seal_for "$1" reports "$1" "$2")"
}
