# The harness, and a user other than root who may use an agent that has --group "$GROUP".

# shellcheck source=harness.bash
source "${BASH_SOURCE[0]%/*}/harness.bash"

GROUP=61000

ann() {
    as_user 61001 "$GROUP" nigh "$@"
}
