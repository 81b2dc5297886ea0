#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2119 # the page's $() is not the shell's
# shellcheck source=browser.bash
source "$BATS_TEST_DIRNAME/browser.bash"

# listed KEY...: the list's headings and rows are these, in order.
listed() {
    local IFS=,
    page "[...\$('#groups').children].map((item) => item.dataset.key).join() === '$*'"
}

reload() {
    drive /refresh '{}' >/dev/null
}

back() {
    drive /back '{}' >/dev/null
}

@test "a failed job is found behind 1,100 that ended later, and the view outlasts reload and Back" {
    start_agent --slots 1
    submit --name 'Nightly Import' --for alice -- false
    exits 1 nigh wait 1
    submit_held
    started 2
    yes '{"argv": ["true"]}' | head -1100 >jobs.jsonl
    nigh submit --batch jobs.jsonl >/dev/null
    nigh cancel 3-1102 >/dev/null
    submit --array 1-30 --name sweep -- true
    open_dashboard
    page 'text("#page") === "Page 1 of 45" && text("#groups [data-key=\"1103 queued\"] .usage").startsWith("30 tasks")'
    click '#next'
    page 'text("#page") === "Page 2 of 45" && $(".job").parentNode.dataset.key === "2"'

    page 'text("[data-key=Failed] dd") === "1" && text("[data-key=Done] dd a") === "1,100 cancelled"'
    click '[data-key=Done] dd a'
    page 'text("#found") === "1,100 jobs match." && text("#page") === "Page 1 of 44"'
    click '[data-key=Failed] dt a'
    listed Ended 1
    click .job
    page 'text("#detail-state") === "failed" && location.hash === "#state=failed&job=1"'
    reload
    page 'text("#detail-state") === "failed" && $("#state").value === "failed"'
    back
    page '!$("#detail").open && location.hash === "#state=failed"'

    click '#clear'
    type_into '#search' 'nightly imp'
    listed Ended 1
    back
    page '$("#search").value === "" && text("#page") === "Page 1 of 45"'
    click '#groups [data-key="1103 queued"] .job'
    page 'text("#found") === "30 jobs match." && text(".about").includes("task 1103_1")'

    # A shared link, with a page that is past the end; and one that the token may not follow.
    visit "$GATEWAY_URL/#search=1103_7&page=9&state=nonsense&token=$TOKEN"
    listed Queued 1110
    page '!location.href.includes("token")'
    visit "$GATEWAY_URL/#subject=bob&token=$(nigh token create narrow --scope read --for alice)"
    page 'text("#found").includes("cannot be listed")'
    click .chip
    listed Ended 1
}

@test "commands and long names are as nigh list has them, and services have a tile" {
    local name command
    name=$(printf '日本語の名前%.0s' {1..14})
    start_agent
    nigh drain
    submit -- env A=b sh -c 'echo "a  b" $HOME' "it's" "it's \$x\\" $'tab\there\033\u0085' '' 100% é
    submit --name "$name" -- echo "x$name$name"
    nigh service add web -- sleep 1000 >/dev/null
    command=$(nigh list | sed -n "s/.*\(env A=b.*\)/\1/p" | tr -d '\n' | base64 -w0)
    command="new TextDecoder().decode(Uint8Array.from(atob('$command'), (c) => c.charCodeAt(0)))"
    open_dashboard
    page "\$('[data-key=\"1\"] .label').textContent === $command"
    page "\$('[data-key=\"2\"] .label').textContent === '$name' && /^echo 'x[日本語の名前]+…\$/.test(\$('[data-key=\"2\"] code').textContent)"
    click '#groups [data-key="1"] .job'
    page "\$('[data-key=Command] dd').textContent === $command"
    visit "$GATEWAY_URL/#job=2"
    page "/^#2 [日本語の名前]{60,}…\$/.test(text('#detail-title'))"
    click '#close'
    type_into '#search' '語の名'
    listed Queued 2
    page 'text("[data-key=Services] dd") === "1" && text("#subjects").includes("1 service")'
    click '[data-key=Services] dt a'
    listed Queued 3
    page 'text(".label") === "web" && text(".about").includes("service")'
}
