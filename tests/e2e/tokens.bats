#!/usr/bin/env bats
# Tokens, results and metrics, as the gateway's account reaches them on the agent's socket.

# shellcheck source=member.bash
source "$BATS_TEST_DIRNAME/member.bash"

AS_GATEWAY=(setpriv --reuid 61009 --regid 61009 --groups "$GROUP")
GATEWAY=("${AS_GATEWAY[@]}" dbus-send --print-reply=literal)

start_shared_agent() {
    share_programs
    configure agent gateway-user=61009
    configure users connections-max=100
    start_agent --group "$GROUP"
    GATEWAY+=("--peer=unix:path=$NIGH_SOCKET" /org/nigh/Agent1)
}

gateway() {
    "${GATEWAY[@]}" "org.nigh.Agent1.$1" "string:$2"
}

# with TOKEN METHOD [REQUEST]
with() {
    gateway WithToken "{\"token\": \"$1\", \"method\": \"$2\", \"request\": ${3:-"{}"}}"
}

open_result() {
    gateway OpenResult "{\"token\": \"$1\", \"id\": $2}"
}

@test "a token acts as its owner within its scopes, across a restart, until it is revoked" {
    start_shared_agent
    hers=$(ann token create laptop --scope read,context)
    roots=$(nigh token create laptop --scope read,control,context)
    not grep -rqa "${hers#nigh_}" state
    ann submit -- true
    nigh submit -- true
    stop_agent KILL
    start_agent
    with "$hers" Whoami | holds '.uid == 61001 and .name == "laptop" and .scopes == ["read", "context"]'
    with "$hers" List | holds '[.jobs[].id] == [1]'
    with "$roots" List | holds '[.jobs[].id] == [2]'
    refused NotFound with "$roots" Cancel '{"ids": [1]}'
    refused 'Denied.*uid' with "$roots" GetContext '{"uid": 61001}'
    refused 'Denied.*scope "control"' with "$hers" Cancel '{"ids": [1]}'
    refused 'Denied.*by their ids' with "$hers" Wait '{"all": true}'
    for method in Submit AddService CreateToken Shutdown WithToken; do
        refused 'Denied.*no token can call' with "$roots" "$method"
    done
    refused "Denied.*gateway's account" gateway CreateToken '{"name": "a", "scopes": ["read"]}'
    refused "Denied.*gateway's account" gateway Status '{}'
    refused Unauthenticated gateway OpenResult '{"id": 1}'
    refused Unauthenticated with "${hers}0" Status
    ann token list --json | holds 'length == 1'
    refused 'only root' ann token revoke laptop --user 0
    nigh token revoke laptop --user 61001
    refused Unauthenticated with "$hers" Whoami
    nigh token list | grep -E '^laptop +read,control,context +never'
}

@test "a bad token is not made, and one that expires ends its long poll" {
    start_shared_agent
    refused 'needs --scope' nigh token create a
    refused 'scope.*write' nigh token create a --scope write
    refused letters nigh token create 'a b' --scope read
    refused 'template.*empty' nigh token create a --scope start --template a,
    refused 'has passed' nigh token create a --scope read --expires 2001-01-01
    refused 'all subjects' nigh token create a --scope metrics --for me
    nigh token create a --scope read --expires 30d
    refused 'already have' nigh token create a --scope read
    refused Unauthenticated with "$(nigh token create b --scope read --expires 300ms)" Events '{"wait": true}'
}

@test "a token for a subject reaches nothing else" {
    start_shared_agent
    token=$(nigh token create phone --scope read,context,control,start --for alice --template one)
    submit_held --for alice
    submit_held --for bob
    submit_held
    submit_held --for alice
    with "$token" List | holds '[.jobs[].id] == [1, 4]'
    with "$token" Events '{"after": 0}' | holds '[.events[].subject] | unique == ["alice"]'
    with "$token" GetContext | holds '[.subjects[].subject] == ["alice"]'
    with "$token" Overview | holds '[.subjects[].subject] == ["alice"] and (tojson | contains("bob") | not)'
    with "$token" Status | holds '(.jobs | add) == 2'
    with "$token" Why '{"id": 4}' | holds '.ahead.first + .ahead.holders - [1] == []'
    for method in Show Why ReadLog; do
        refused NotFound with "$token" "$method" '{"id": 2}'
    done
    refused NotFound with "$token" Pause '{"ids": [3]}'
    refused Denied with "$token" GetContextHistory '{"subject": "alice", "subject_base64": "Ym9i"}'
    refused Denied with "$token" SetContext '{"subject": "bob", "context": {"proximity": "closed"}}'
    with "$token" SetContext '{"subject": "alice", "context": {"proximity": "in"}}' | holds '.jobs == 2'

    nigh template add one -- true
    nigh template add two -- true
    with "$token" ListTemplates | holds '[.templates[].name] == ["one"]'
    refused Denied with "$token" StartTemplate '{"name": "two"}'
    refused Denied with "$token" StartTemplate '{"name": "one", "for": "bob"}'
    with "$token" StartTemplate '{"name": "one"}' | holds '.id == 5'
    job 5 '.for == "alice"'
}

@test "one owner's long polls hold nobody else up, and revocation ends them" {
    start_shared_agent
    hers=$(ann token create a --scope read)
    roots=$(nigh token create a --scope read)
    background "${AS_GATEWAY[@]}" /usr/bin/python3 - --connections 64 --together bus WithToken \
        "{\"token\": \"$hers\", \"method\": \"Events\", \"request\": {\"wait\": true}}" \
        <"$CHECKOUT/tests/e2e/rude.py" >report
    eventually refused 'Limit.*64 calls' with "$hers" Whoami
    with "$roots" Whoami | holds '.uid == 0'
    ann token revoke a
    child_exits 0
    holds '.refusals == {"the token is missing, wrong, revoked or expired": 64}' report
}

@test "a result is a regular file of the job's owner, once the job is done" {
    start_shared_agent
    install -d -o 61001 home
    install -m 600 -D /dev/null private/secret
    chmod 700 private
    token=$(ann token create a --scope read)
    for making in 'echo hello >r1' 'mkfifo r2' 'ln -s /dev/zero r3' 'ln -s /etc/passwd r4' \
        'ln -s ../private/secret r5' 'touch r6; false'; do
        ann submit --chdir home --result "r$((++JOB))" -- sh -c "$making"
    done
    exits 1 ann wait --all
    job 1 '.result == "r1"'
    open_result "$token" 1 >reply
    holds '.name == "r1" and .size == 6' reply
    refused 'not a regular file' open_result "$token" 2
    refused 'not a regular file' open_result "$token" 3
    refused 'another user' open_result "$token" 4
    refused 'permission denied' open_result "$token" 5
    refused 'failed, not done' open_result "$token" 6
    refused 'no job 1' open_result "$(nigh token create a --scope read)" 1
}

@test "metrics count results in time, late results and waste, and root's cover the host" {
    start_shared_agent
    ann submit --for early -- true
    ann submit --for absent -- true
    ann wait --all
    ann context set early proximity=in
    ann status --json | holds '.results | .in_time == 1 and .wasted_cpu_s == 0'
    ann context set absent proximity=closed
    ann status --json | holds '.results | .needed == 1 and .wasted_cpu_s > 0 and .wasted_cpu_s < .cpu_s'
    context hurried in
    submit_held --for hurried
    context hurried closed
    eventually state cancelled 3
    with "$(nigh token create a --scope metrics)" Metrics | jq -j .text >host
    promtool check metrics <host
    for line in 'results_needed_total 2' 'results_in_time_total 1' 'results_late_total 1' 'queue_depth 0' \
        'jobs_ended_total{state="done"} 2' 'jobs{state="cancelled"} 1' 'slots 2' 'requests 2' 'served 1' \
        'served_rate 0.5'; do
        grep -Fx "nigh_$line" host
    done
    with "$(ann token create a --scope metrics)" Metrics | jq -j .text | grep -x 'nigh_results_late_total 0'
}

@test "a token that may only set context does not read it in the reply" {
    start_shared_agent
    nigh context set alice place=secret --expires 1h
    token=$(nigh token create sensor --scope context)
    with "$token" SetContext '{"subject": "alice", "context": {"env.battery": "5"}}' |
        holds '.context == {proximity: "distant"} and .expires_at == {}'
    nigh context show alice --json | holds '.[0].context["env.battery"] == "5"'
}
