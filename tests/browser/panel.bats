#!/usr/bin/env bats
# A job's panel, and the page's link to the agent.
# shellcheck disable=SC2016,SC2119 # the page's $() is not the shell's
# shellcheck source=browser.bash
source "$BATS_TEST_DIRNAME/browser.bash"

open_job() {
    script "location.hash = 'job=$1'" >/dev/null
    page "\$('#detail').open && text('#detail-title').startsWith('#$1 ')"
}

# twice mouse|touch SELECTOR: two presses on one spot, whatever lies there by the second.
twice() {
    local spot press='{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}'
    page "\$('$2').checkVisibility()"
    spot=$(script "const box = \$('$2').getBoundingClientRect(); return {x: box.x + 9 | 0, y: box.y + 9 | 0}" |
        jq -c '.value + {type: "pointerMove", duration: 0}')
    drive /actions "{\"actions\": [{\"type\": \"pointer\", \"id\": \"$1\", \"parameters\": {\"pointerType\": \"$1\"},
        \"actions\": [$spot, $press, $press]}]}" >/dev/null
}

# enter_key true|false: goes down, as a repeat or not.
enter_key() {
    devtools Input.dispatchKeyEvent "{\"type\": \"keyDown\", \"key\": \"Enter\", \"text\": \"\\r\",
        \"windowsVirtualKeyCode\": 13, \"autoRepeat\": $1}" >/dev/null
}

go_back() {
    page '$("#question").open && !$("#question-yes").disabled'
    click '#question-no'
    page '!$("#question").open'
}

@test "nigh web serves a socket in a private folder without being root, and each outage shows in the panel" {
    local url web gateway
    mkdir -m 700 private
    NIGH_SOCKET=$T/private/socket
    start_agent
    submit_held
    background "$PROGRAMS/nigh" web --no-open >url
    web=$CHILD
    eventually test -s url
    url=$(<url) gateway=$(pgrep -P "$web")
    grep -E '^Uid:(\s+[1-9][0-9]*){4}$' "/proc/$gateway/status"
    grep -E '^CapPrm:\s+0+$' "/proc/$gateway/status"
    devtools Emulation.setDeviceMetricsOverride '{"width": 390, "height": 740, "deviceScaleFactor": 1, "mobile": true}'
    visit "$url"
    open_job 1
    local outage='text("#detail-outage").includes("how things stood at") && !text("#link").includes("Live") &&
        getComputedStyle($("#facts")).opacity < 1'
    local calm='text("#link").includes("Live") && text("#detail-outage") === "" && getComputedStyle($("#facts")).opacity == 1'

    kill -STOP "$AGENT"
    { click '#pause' && page "$outage && text('#detail-problem') === 'Pause job 1: waiting for an answer.'"; } ||
        { kill -CONT "$AGENT" && false; }
    kill -CONT "$AGENT"
    page "$calm && text('#detail-problem') === '' && text('#pause') === 'Resume'"

    stop_agent KILL
    page "$outage"
    script '$("#detail").scrollTop = 1e6'
    page '$("#detail-outage").getBoundingClientRect().top >= 0'
    script '$("#detail").scrollTop = 0'
    click '#pause'
    page 'text("#detail-problem").startsWith("Resume job 1: no answer")'
    start_agent
    page "$calm && \$('#problem').textContent + text('#detail-problem') === ''"
    job 1 .paused

    # The request arrives, and its answer is lost.
    script 'const real = fetch; window.fetch = async (url, options) => {
        const response = await real(url, options);
        if (options.method === "POST") throw new TypeError("lost");
        return response; }'
    click '#pause'
    page "$calm && text('#detail-problem.calm') === 'Resume job 1: this has taken effect after all.'"

    local finder
    finder=$(pgrep -P "$gateway") || ((EUID != 0))
    kill -KILL "$gateway"
    page "$outage && text('#detail-outage').includes('the gateway does not answer')"
    child_exits 1
    [[ -z $finder ]] || eventually process_ended "$finder"
    devtools Emulation.clearDeviceMetricsOverride '{}'
}

@test "no single gesture cancels, and the panel tells of held and delayed jobs, arrays and services" {
    start_agent
    submit_held --estimate 1h
    submit --hold --delay 2h -- echo 'two words'
    submit --hold --array 5-7%2 -- true
    nigh service add web -- sleep 1000
    open_dashboard
    open_job 1
    page '/^about \d+ min/.test(text("[data-key=\"Time left\"] dd"))'
    twice mouse '#cancel'
    go_back
    twice touch '#cancel'
    go_back
    script '$("#cancel").focus()'
    enter_key false
    page '$("#question").open && !$("#question-yes").disabled'
    enter_key true
    go_back
    twice mouse '#pause'
    page 'text("#pause") === "Resume"'
    job 1 '.state == "frozen" and .paused'
    twice mouse '#close'
    page '!$("#detail").open && !$("main").hidden'

    open_job 2
    page '["Held", "Starts no earlier than"].every((term) => text("#facts").includes(term)) && !text("#facts").includes("Ran")'
    page 'text("[data-key=Command] dd") === "echo \x27two words\x27"'
    open_job 4
    page 'text("[data-key=Task] dd") === "3_5"'
    open_job 3
    page 'text("[data-key=Tasks]").includes("at most 2 at once") && $("#resume").checkVisibility()'
    page '!/NaN|undefined/.test(text("#detail"))'
    click '#cancel'
    page 'text("#question-text").includes("All of its unfinished tasks")'
    click '#question-yes:enabled'
    page 'text("[data-key=Tasks] dd") === "3 cancelled"'
    open_job 7
    click '#cancel'
    page 'text("[data-key=Service] dd") === "web" && text("#question-text").includes("for good")'
    nigh service remove web
    page '!$("#question").open'
    script "location.hash = 'job=99'"
    page 'text("#detail-refusal").includes("99") && $("#controls").hidden'
}

# True if the numbered lines that are shown follow each other.
IN_ORDER='log().trim().split("\n").every((line, at, all) => Number(line) === Number(all[0]) + at)'

@test "long output opens at its end and can be paged, from a log, a cut log or a file, and memory is bounded" {
    start_agent
    submit -- seq -f %079.0f 100000
    submit --output out --error err -- sh -c 'seq -f %079.0f 100000; echo trouble >&2'
    nigh wait --all
    open_dashboard
    script 'const real = fetch; window.reads = 0; window.log = () => $("#log").textContent;
        window.fetch = (url, options) => (reads += /logs\?offset=(?!8000000|9007)/.test(url), real(url, options))'
    open_job 1
    page "log().endsWith('0100000\n') && $IN_ORDER && reads === 1"
    page '$("#log").scrollTop > 0 && text("#log-note").includes("of 7.6 MiB")'
    script 'for (let presses = 0; presses < 10; presses++) $("#log-earlier").click()'
    page "reads === 11 && parseInt(log(), 10) < 91100 && $IN_ORDER && log().length < 600000"
    click '#log-beginning'
    click '#log-later'
    page "parseInt(log(), 10) === 1 && log().includes('01500\n') && log().includes('0820\n')"
    click '#log-end'
    page 'log().endsWith("0100000\n")'

    open_job 2
    page "log().endsWith('0100000\n') && text('[data-key=\"Error file\"]').includes('$T/err')"
    click '#log-error'
    page 'log() === "trouble\n" && $("#log-moves").hidden'

    mkfifo go
    submit --output grows -- sh -c 'echo first; read _ <go; seq -f %079.0f 100000; read _ <go; echo anew >grows; read _ <go'
    open_job 3
    page 'log() === "first\n"'
    script 'reads = 0'
    echo >go
    page "log().endsWith('0100000\n') && log().length < 200000 && reads < 20"
    echo >go
    page 'log() === "anew\n"'

    configure users log-max=64K
    nigh reload
    submit -- seq -f %079.0f 10000
    open_job 4
    page 'parseInt(log(), 10) === 1 && text("#log .gap").includes("not kept") && log().endsWith("010000\n")'
}

@test "a selection outlasts new output, and escapes are rendered however they are split" {
    start_agent
    mkfifo feed
    submit -- sh -c 'echo "40% page 4" >"$NIGH_PROGRESS"; cat <>feed'
    open_dashboard
    open_job 1
    page '/^40%.*page 4$/.test(text("#detail-report")) && $("#detail-progress progress").value === 0.4'
    printf 'chosen words\n\033[1;31mred\033[0m <b>\n 10%%\r 50%%\033[3' >feed
    page 'text("#log") === "chosen words\nred <b>\n 50%" && text("#log .red.bold") === "red" && !$("#log b")'
    page 'getComputedStyle($("#log .red")).color !== getComputedStyle($("#log")).color'
    script 'const words = document.createTreeWalker($("#log"), NodeFilter.SHOW_TEXT).nextNode();
        getSelection().setBaseAndExtent(words, 0, words, 6)'
    printf '2m\r100%%\033[m\nlast' >feed
    page 'text("#log .green") === "100%" && text("#log").endsWith("last") && String(getSelection()) === "chosen"'

    # Each case gives the same whole, and a byte at a time.
    script "window.wrong = null; import('./terminal.js').then(({Terminal}) => {
        wrong = $(<"$BATS_TEST_DIRNAME/escapes.json").filter(([input, wanted]) => {
            const data = new TextEncoder().encode(input);
            return [[data], [...data].map((byte) => Uint8Array.of(byte))].some((pieces) => {
                const terminal = new Terminal();
                const runs = [...pieces.flatMap((piece) => terminal.write(piece)), ...terminal.line()];
                return runs.map(({text, style}) => style ? '<' + style + ':' + text + '>' : text).join('') !== wanted;
            });
        }); })"
    page wrong
    same "$(script 'return wrong')" '{"value":[]}'

    printf '\n\033]0;title\007\033]8;;http://localhost/\033\\link\033]8;;\033\\ a\342\200\256b\001' >feed
    page 'text("#log").endsWith("\nlink a\ufffdb\u2401") && !$("#log a") && !document.title.includes("title")'
}
