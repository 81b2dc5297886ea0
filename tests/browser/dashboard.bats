#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2119 # the page's $() is not the shell's
# shellcheck source=browser.bash
source "$BATS_TEST_DIRNAME/browser.bash"

# row_is ID STATE
row_is() {
    page "text('#groups [data-key=\"$1\"] .tag') === '$2'"
}

@test "a token leaves the address, and is asked for when it is missing, wrong or revoked" {
    start_agent
    serve_dashboard
    visit "$GATEWAY_URL/"
    type_into '#token' "wrong$ENTER"
    page 'text("#problem").includes("Refused") && $("main").hidden'
    visit "$GATEWAY_URL/#token=$TOKEN"
    page '$("#no-jobs").checkVisibility() && !location.href.includes("token")'
    nigh token revoke page
    page '$("#token").checkVisibility() && $("main").hidden && sessionStorage.length === 0'
}

@test "context, pause, resume and cancel reach the job, and the focus stays through it" {
    configure resources gpu=1
    start_agent
    submit_held --for alice --account acme --resource gpu --cleanup 'exit 3'
    open_dashboard
    row_is 1 running
    click '.steps [data-is=out]'
    row_is 1 frozen
    frozen_is 1 1
    page '$(".spans [data-is=running]") && $(".spans [data-is=frozen]") && $(".window [data-is=out]")'
    page 'document.activeElement.matches(".steps [data-is=out][aria-pressed=true]")'

    script '$(".job").focus()'
    context alice in
    row_is 1 running
    press_enter
    click '#pause'
    page 'text("#pause") === "Resume" && text("#why").includes("resume")'
    job 1 .paused
    press_enter
    page 'text("#detail-state") === "running"'
    click '#cancel'
    state running 1
    click '#question-yes:enabled'
    page 'text("#detail-state") === "cancelled"'
    page '["acme", "gpu=1", "exited with status 3"].every((fact) => text("#facts").includes(fact))'
    press_enter
    page '!$("#detail").open && document.activeElement.matches(".job")'

    click summary
    type_into '[name=subject]' alice
    type_into '[name=key]' activity
    type_into '[name=value]' "walking$ENTER"
    page 'text("#context-result").startsWith("Set")'
    nigh context show alice | grep -q walking
}

@test "markup shows as text, and a restart of the agent is survived" {
    local markup='<img src=x onerror=alert(1)>'
    start_agent
    context "<b>a/b?&" in
    submit --name "$markup" --for '<b>a/b?&' -- printf '%s\033[31m é' "$markup"
    open_dashboard
    click .job
    page "text('#log') === '$markup é' && text('.title').startsWith('$markup') && !\$('main img, dialog img, b')"
    click '#close'
    page '["Requests served", "Results in time"].every((key) => text(`[data-key="${key}"] dd`) === "100%")'

    stop_agent KILL
    page 'text("#link").includes("Reconnecting")'
    start_agent
    submit_held
    row_is 2 running
    click '.steps [data-is=near]'
    page '$(".steps [data-is=near][aria-pressed=true]")'
}

@test "10,000 jobs come in pages and by subject, and fit a phone" {
    start_agent
    nigh drain
    awk 'BEGIN { while (n++ < 10000) printf "{\"argv\": [\"true\"], \"for\": \"s%d\"}\n", n % 10 }' >jobs.jsonl
    nigh submit --batch jobs.jsonl >/dev/null
    devtools Emulation.setDeviceMetricsOverride '{"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true}'
    open_dashboard
    page 'text(".group") === "Queued · 10,000" && document.querySelectorAll(".job").length === 25'
    click '#next'
    row_is 26 queued
    click '[data-key$=s3] .name'
    page 'text(".group") === "Queued · 1,000" && text(".about").startsWith("#3 · s3")'
    page 'document.documentElement.scrollWidth <= 360'
    devtools Emulation.clearDeviceMetricsOverride '{}'
}

@test "a job's result is saved under its name, and one that was not kept says why" {
    start_agent
    submit --result report.txt -- sh -c 'echo hello >"$NIGH_RESULT"'
    submit --result missing -- true
    nigh wait --all
    mkdir saved
    devtools Browser.setDownloadBehavior "{\"behavior\": \"allow\", \"downloadPath\": \"$T/saved\"}"
    open_dashboard
    click '#groups [data-key="1"] .job'
    click '#download'
    eventually grep -x hello saved/report.txt
    click '#close'
    click '#groups [data-key="2"] .job'
    page 'text("#facts").includes("does not exist") && $("#result").hidden'
}

# The dashboard's tab is hidden while this runs.
in_another_tab() {
    local dashboard other
    dashboard=$(curl -sS --noproxy '*' "$SESSION/window" | jq -c '{handle: .value}')
    other=$(drive /window/new '{"type": "tab"}' | jq -c '{handle: .value.handle}')
    drive /window "$other" >/dev/null
    "$@"
    curl -sS --noproxy '*' -X DELETE "$SESSION/window" >/dev/null
    drive /window "$dashboard" >/dev/null
}

@test "a person at a job's panel waits for it, until they close it, look away or leave" {
    start_agent
    submit_held --for alice
    submit_held --for bob --after 1
    context alice out
    context bob out
    open_dashboard
    click '#groups [data-key="2"] .job'
    page 'text("[data-key=Need] dd") === "in"'
    page 'text("#groups [data-key=\"1\"] .about").includes("alice is out · need in: job 2 depends on it")'
    row_is 1 running

    in_another_tab eventually job 2 '.need == "out"'
    eventually job 2 '.need == "in"'
    stop_agent KILL
    start_agent
    eventually job 2 '.need == "in"'

    click '#close'
    row_is 1 frozen
    job 2 '.need == "out" and .need_from == null'
    click '#groups [data-key="2"] .job'
    eventually job 2 '.need == "in"'
    visit about:blank
    eventually job 2 '.need == "out"'
}

@test "a row follows its job's progress, as text" {
    start_agent
    submit -- sh -c '$WORKLOAD hold release.1; echo "29% <b>page</b>" >$NIGH_PROGRESS; $WORKLOAD hold release.2'
    open_dashboard
    row_is 1 running
    release 1
    page '/^29%.*: <b>page<.b>$/.test(text("#groups .report")) && $("#groups progress").value === 0.29'
    release 2
    page '!$("#groups .report").checkVisibility()'
}
