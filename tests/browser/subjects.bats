#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2119 # the page's $() is not the shell's
# shellcheck source=browser.bash
source "$BATS_TEST_DIRNAME/browser.bash"

TAB='\ue004' RIGHT='\ue014'

# band_is ID NAMES
band_is() {
    page "[...\$('#groups [data-key=\"$1\"] .window').children].map((span) => span.dataset.is).join(' ') === '$2'"
}

names_are() {
    page "[...document.querySelectorAll('#subjects .name')].map((name) => name.innerText).join(' ') === '$1'"
}

keys() {
    local key actions=
    for key; do
        actions+=",{\"type\": \"keyDown\", \"value\": \"$key\"}, {\"type\": \"keyUp\", \"value\": \"$key\"}"
    done
    drive /actions "{\"actions\": [{\"type\": \"key\", \"id\": \"keys\", \"actions\": [${actions#,}]}]}" >/dev/null
}

# fill SUBJECT KEY VALUE EXPIRES
fill() {
    script "['$1', '$2', '$3', '$4'].forEach((value, i) => { \$('#context').elements[i].value = value; })" >/dev/null
    type_into '[name=expires]' "$ENTER"
}

@test "a queued job's band shows what happened, and a subject's buttons agree with its jobs' conditions" {
    start_agent
    nigh drain
    submit --for alice -- true
    submit --when place=office -- true
    submit --for bob --when place=lab -- true
    submit --for bob -- true
    context alice in
    context alice out
    context alice closed
    nigh context set me place=office
    context bob near
    open_dashboard
    band_is 1 'distant in out'
    page '$("#groups [data-key=\"1\"] .window [data-is=out]").title.startsWith("out for ")'
    band_is 2 'distant in'
    page 'text("#groups [data-key=\"2\"]").includes("in by its conditions") && text("#groups [data-key=\"4\"]").includes("bob is near")'
    page 'text("[data-key$=\" me\"] .conditions") === "1 job follows its conditions: 1 in."'
    page 'text("[data-key$=\" me\"] .steps").replace(/\s+/g, " ") === "Set context Close"'
    page 'text("[data-key$=\" bob\"] .conditions").includes("1 distant. The buttons move the other job")'
    click '[data-key$=" me"] .edit'
    page 'text("#context-values").includes("place=office")'

    nigh context history alice --erase
    band_is 1 unknown
    page '$("#groups [data-key=\"1\"] .window i").title.startsWith("not known any more")'
}

@test "the context form takes never, asks about a new subject, shows errors whole, and lists and removes values" {
    start_agent
    nigh context set alice place=office --expires 2h
    open_dashboard
    click "#context-editor summary"
    fill alcie activity walking never
    page 'text("#context-question").includes("Did you mean “alice”?")'
    click '#context-likely'
    page '/activity=walking\s+never expires/.test(text("#context-values"))'
    page '/place=office\s+expires in (120 min|119 min|2.0 h)/.test(text("#context-values"))'
    same "$(nigh context show --json | jq -c '[.[].subject]')" '["alice"]'

    fill alice location Berlin ''
    page 'text("#context-problem").endsWith("in km/h and a heading") && document.activeElement.matches("[name=value][aria-invalid]")'
    page '$("#context-problem").scrollWidth <= $("#context-problem").clientWidth'
    click '[aria-label="Remove place"]'
    page 'text("#context-result") === "Removed place for alice." && !text("#context-values").includes("office")'
    same "$(nigh context show alice --json | jq -c '.[0].context')" '{"proximity":"distant","activity":"walking"}'

    fill zoe proximity near ''
    click '#context-create'
    names_are 'zoe alice'
}

@test "active subjects come first and keep their places, the keyboard gets past them, and any can be found" {
    start_agent
    nigh drain
    seq -f '{"argv": ["true"], "for": "idle%g"}' 120 >jobs.jsonl
    nigh submit --batch jobs.jsonl >/dev/null
    nigh cancel 1-120 >/dev/null
    submit --for yan -- true
    submit --for zoe -- true
    devtools Emulation.setDeviceMetricsOverride '{"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": true}'
    open_dashboard
    names_are 'yan zoe idle1 idle2'
    page '$("#subjects-card").offsetHeight < innerHeight / 2 && document.documentElement.scrollWidth <= 390'
    click '#skip'
    page '$(".job").getBoundingClientRect().bottom < innerHeight'
    devtools Emulation.clearDeviceMetricsOverride '{}'
    script '$("#sign-out").focus()'
    keys "$TAB" "$ENTER"
    page 'document.activeElement.id === "jobs-title"'

    script '$("#subjects .name").focus()'
    keys "$TAB" "$RIGHT" "$RIGHT"
    page 'document.activeElement.matches("[data-key$=yan] [data-is=in][aria-pressed=false]")'
    keys "$ENTER" "$TAB"
    page '$("[data-key$=yan] [data-is=in][aria-pressed=true]") && document.activeElement.innerText === "zoe"'
    same "$(nigh context history yan --json | jq -c '[.[].value]')" '["in"]'
    submit --for abe -- true
    names_are 'yan zoe idle1 idle2 abe'
    script '$("#jobs-title").focus(); $("#subjects").style.pointerEvents = "none"'
    names_are 'abe yan zoe idle1'

    type_into '#subject-search' idle99
    page 'text("#subjects .name") === "idle99"'
}
