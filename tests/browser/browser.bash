# One headless Chromium for a file's tests, driven over WebDriver, and a gateway for each test.
# shellcheck source=../e2e/harness.bash
source "${BASH_SOURCE[0]%/*}/../e2e/harness.bash"
# shellcheck source=../e2e/gateway.bash
source "$CHECKOUT/tests/e2e/gateway.bash"

start_browser() {
    local log=$BATS_FILE_TMPDIR/driver.log request
    local options=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
        --disable-component-update --disable-sync --disable-dev-shm-usage '--window-size=1280,900')
    ((EUID != 0)) || options+=(--no-sandbox)
    TMPDIR=$BATS_FILE_TMPDIR chromedriver --port=0 </dev/null &>"$log" 3>&- 4>&- &
    export DRIVER=$! SESSION
    eventually grep -q 'successfully on port' "$log"
    SESSION=http://127.0.0.1:$(sed -nE 's/.*successfully on port ([0-9]+).*/\1/p' "$log")/session
    request=$(jq -n '{capabilities: {alwaysMatch: {"goog:chromeOptions": {args: $ARGS.positional}}}}' --args -- "${options[@]}")
    SESSION+=/$(drive '' "$request" | jq -r .value.sessionId)
}

stop_browser() {
    curl -s --noproxy '*' -X DELETE "$SESSION" >/dev/null
    kill "$DRIVER"
}

setup_file() {
    start_browser
}

teardown_file() {
    stop_browser
}

# drive PATH JSON
drive() {
    curl -sS --noproxy '*' --fail-with-body -m "$PATIENCE" -H 'Content-Type: application/json' -d "$2" "$SESSION$1"
}

# script BODY: runs in the page, where $(SELECTOR) is an element and text(SELECTOR) its text.
script() {
    local body="const \$ = (s) => document.querySelector(s), text = (s) => \$(s).innerText; $1"
    body=${body//\\/\\\\} body=${body//\"/\\\"}
    drive /execute/sync "{\"args\": [], \"script\": \"${body//$'\n'/ }\"}"
}

is_true() {
    same "$(script "return Boolean($1)")" '{"value":true}'
}

# page EXPRESSION: comes true.
page() {
    eventually is_true "$1" || fail "the page says: $(script 'return document.body.innerText')"
}

# element SELECTOR COMMAND JSON
element() {
    page "\$('$1')?.checkVisibility()"
    [[ $(script "return \$('$1')") =~ :\"([^\"]+)\" ]]
    drive "/element/${BASH_REMATCH[1]}/$2" "$3" >/dev/null
}

click() {
    element "$1" click '{}'
}

ENTER='\ue007'
# type_into SELECTOR KEYS
type_into() {
    element "$1" value "{\"text\": \"$2\"}"
}

press_enter() {
    drive /actions "{\"actions\": [{\"type\": \"key\", \"id\": \"keys\", \"actions\":
        [{\"type\": \"keyDown\", \"value\": \"$ENTER\"}, {\"type\": \"keyUp\", \"value\": \"$ENTER\"}]}]}" >/dev/null
}

# devtools COMMAND JSON
devtools() {
    drive /goog/cdp/execute "{\"cmd\": \"$1\", \"params\": $2}"
}

visit() {
    drive /url "{\"url\": \"$1\"}" >/dev/null
}

# Sets TOKEN to one that may do all that the dashboard does.
serve_dashboard() {
    # shellcheck disable=SC2119
    start_gateway
    TOKEN=$(nigh token create page --scope read,context,control)
}

open_dashboard() {
    serve_dashboard
    visit "$GATEWAY_URL/#token=$TOKEN"
    page 'text("#link").includes("Live")'
}
