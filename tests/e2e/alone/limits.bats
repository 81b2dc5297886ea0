#!/usr/bin/env bats
# The limits that are cheap to reach. tests/limits has the others.

# shellcheck source=../../limits/rows.bash
source "$BATS_TEST_DIRNAME/../../limits/rows.bash"

submit_with() { capped nigh submit "$@" -- true; }
job_with() { echo "{\"argv\": [\"true\"], $1}" | batch; }

try_label() { submit_with --name "$(letters "$1")"; }
try_path() { submit_with --result "/$(letters $(($1 - 1)))"; }
try_script() { submit_with --cleanup "$(padded "$1" ': ' '')"; }
try_priority() { submit_with --priority "$1"; }
try_retries() { submit_with --retries "$1"; }
try_days() { submit_with --timeout "$1d"; }
try_conditions() { job_with "\"when\": [$(series "$1" '"env.k%d=a"')]"; }
try_condition_bytes() { submit_with --when "$(padded "$1" "place=$(series 400 p%d)," '')"; }
try_job_resources() { job_with "\"resource\": {$(series "$1" '"r%d": 1')}"; }

@test "a job" {
    configure resources "$(series 9 r%d=1 '\n')"
    start_capped_agent
    nigh drain
    rows <<'END'
label            1024   100000   1024 bytes
path             4095   100000   4095 bytes
script           4095   100000   4095 bytes
priority         1000   10**18   1000
retries          1000   10**18   1000
days             3650   10**18   3650|ten years
conditions       16     10000    16 conditions
condition_bytes  2048   100000   2048 bytes
job_resources    8      10000    8 different
END
}

try_keys() { method SetContext "{\"subject\": \"a\", \"context\": {$(series "$1" '"env.k%d": "a"')}}"; }
try_key_bytes() { capped nigh context set b "$(padded "$1" env. '')=a"; }
try_value_bytes() { capped nigh context set b "place=$(letters "$1")"; }
try_weight() { capped nigh account set a --weight "$1"; }
try_template_name() { capped nigh template add "$(letters "$1")" -- true; }
try_service_name() { capped nigh service add "$(letters "$1")" -- sleep 1000; }
try_parameter_bytes() { capped nigh template add a --param "a=text:$1" -- true; }
try_pattern_bytes() { capped nigh template add b --param "a=pattern:$(letters "$1")" -- true; }
try_token_name() { capped nigh token create "$(letters "$1")" --scope read; }
try_token_templates() { capped nigh token create a --scope start --template "$(series "$1" t%d)"; }
try_request_bytes() { padded "$1" '{' '}' ' ' >request && method Status @request; }
try_parameters() {
    local options
    read -ra options < <(series "$1" --param=p%d=text ' ')
    capped nigh template add c "${options[@]}" -- true
}

try_filled_in() {
    local arguments
    read -ra arguments < <(series "$1" '{a}' ' ')
    nigh template add d --replace --param a=text:16384 -- true "${arguments[@]}" >/dev/null
    capped nigh template start d "a=$(letters 16384)"
}

@test "context, accounts, templates, tokens and requests" {
    start_capped_agent
    rows <<'END'
keys             64     5000     64 keys
key_bytes        64     100000   64 bytes
value_bytes      256    100000   256 bytes
weight           10000  10**18   10000
template_name    64     100000   64
service_name     64     100000   64
parameters       32     1000     32 parameters
parameter_bytes  16384  10**18   16384
filled_in        31     10000    more than 512K
pattern_bytes    256    50000    256 bytes
token_name       64     100000   64
token_templates  64     10000    64 templates
request_bytes    4*MIB  16*MIB   4 MiB
END
}

try_config_bytes() { letters "$1" '\n' | check_config; }
try_slots() { printf '[agent]\nslots=%s\n' "$1" | check_config; }
try_pools() { series "$1" '[pool p%d]\nslots=1' '\n' | check_config; }
try_pool_name() { printf '[pool %s]\nslots=1\n' "$(letters "$1")" | check_config; }
try_resources() { { echo '[resources]' && series "$1" r%d=1 '\n'; } | check_config; }
try_units() { printf '[resources]\nr=%s\n' "$1" | check_config; }
try_resource_name() { printf '[resources]\n%s=1\n' "$(letters "$1")" | check_config; }

@test "the configuration" {
    rows <<'END'
config_bytes     MIB    16*MIB   larger than 1 MiB
slots            65535  10**18   65535
pools            64     10000    64
pool_name        32     150      32
resources        64     10000    64
units            1024   10**18   1024
resource_name    31     150      up to 30 more
END
}

try_trace_seconds() { printf 'submit,runtime\n%s,1\n' "$1" | simulate; }
try_cpus() { printf 'submit,runtime\n0,1\n' | simulate - "$1"; }
try_machines() { series "$1" %d | assign; }
try_matrix_time() { echo "1,2,$1" | assign; }
try_options() {
    echo "{\"stages\": [{\"tasks\": [{\"options\": [$(series "$1" '{"time": %d, "price": 1}')]}]}]}" >flow.json
    capped nigh plan workflow flow.json --budget 1
}

@test "traces, matrices and workflow files" {
    rows <<'END'
trace_seconds    10**10  10**18  1e\+10
cpus             10**6   10**18  1000000
machines         1024    100000  1024 machines
matrix_time      10**15  10**18  1e\+15
options          64      10000   more than 64
END
}
