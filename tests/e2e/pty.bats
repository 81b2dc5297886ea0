#!/usr/bin/env bats
# `nigh run --pty`, in a tmux of the test's own.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

# The caller's shell is dash, which mends nothing that a command does to the terminal. `run` notes the command's
# process, and `sound` prints the last status if the terminal's settings are as they were.
open_shell() {
    cat >run <<END
#!/bin/sh
echo \$\$ >client
exec '$PROGRAMS/nigh' run --pty "\$@"
END
    cat >shell <<'END'
#!/bin/sh
PS1='job$NIGH_JOB_ID> ' HISTFILE= exec bash --norc
END
    cat >profile <<'END'
PS1='caller> ' SHELL=$PWD/shell
export SHELL
stty erase ^H
settings=$(stty -g)
sound() { status=$?; [ "$(stty -g)" = "$settings" ] && echo "sound $1: $status"; }
END
    chmod +x run shell
    term new-session -d -x 100 -y 40 'ENV=profile exec dash -i'
    CHILDREN+=("$(term display-message -p '#{pid}')")
    eventually on_screen '^caller>'
}

# enter LINE PATTERN
enter() {
    term send-keys -l "$1"
    press Enter "$2"
}

# press KEY PATTERN
press() {
    term send-keys "$1"
    eventually on_screen "$2"
}

pane_is() {
    same "$(term display-message -p "$1")" "$2"
}

# keys_are -isig|isig: whether Ctrl-C is a key for the job, or a signal for the command.
keys_are() {
    stty -a -F "$(term display-message -p '#{pane_tty}')" | grep -qE -- "(^| )$1 "
}

# screen_is ALTERNATE CURSOR MOUSE
screen_is() {
    pane_is '#{alternate_on} #{cursor_flag} #{mouse_any_flag}' "$*"
}

@test "a shell has job control, /dev/tty and the window's size, also while the agent is away" {
    start_agent
    open_shell
    enter './run; sound exit' '^job1>'
    enter 'stty -a </dev/tty' 'rows 40; columns 100'
    on_screen 'erase = \^H'
    enter "sh -c 'echo first \$((1 + 1)); exec sleep 600'" '^first 2'
    press C-z 'Stopped'
    state running 1
    enter "sh -c 'echo second \$((1 + 1)); exec sleep 600'" '^second 2'
    term send-keys C-c
    enter 'echo "status $?"; kill -KILL %1' 'status 130'

    stop_agent KILL
    enter "sh -c 'trap \"stty size; exit\" WINCH; echo waiting \$((1 + 1)); while sleep 0.1; do :; done'" '^waiting 2'
    term resize-window -x 90 -y 50
    eventually on_screen '^50 90'
    start_agent
    enter 'seq 20000; exit 7' '^sound exit: 7'
    on_screen '^20000$'

    enter './run; sound strays' '^job2>'
    enter '(while sleep 0.1; do echo >>busy; done) & exit' '^nigh: job 2 waits for processes that it left behind'
    press C-c '^sound strays: 130'
}

@test "Ctrl-C ends a job that is queued or paused, and notices start their own lines" {
    start_agent --slots 1 --policy fifo
    submit_held
    open_shell
    enter './run; sound queued' '^nigh: job 2 is queued'
    press C-c 'sound queued: 130'

    enter './run; sound paused' '^nigh: job 3 is queued'
    stop_agent KILL
    start_agent
    release 1
    eventually on_screen '^job3>'
    nigh pause 3
    eventually on_screen '^nigh: job 3 is .*paused.*Ctrl-C cancels it'
    nigh resume 3
    eventually keys_are -isig
    enter 'echo again' '^again'
    nigh pause 3
    eventually keys_are isig
    press C-c '^sound paused: 130'
    state cancelled 2 3

    # Even root's job cannot take the caller's own terminal from its session.
    background python3 - "$(term display-message -p '#{pane_tty}')" <<'END'
import os, signal, socket, struct, sys
body = b'Run\0{"argv": ["true"]}\0{"terminal": true}\0'
agent = socket.socket(socket.AF_UNIX)
agent.connect(os.environ["NIGH_SOCKET"])
terminal = os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY)
socket.send_fds(agent, [struct.pack("III", 0x6E31316E, 1, len(body)) + body], [terminal] * 3)
signal.pause()
END
    eventually job 4 '.exit_code == 126 and (.reason | test("controlling terminal: Operation not permitted"))'
}

@test "the caller's terminal is sound however a full-screen job ends" {
    configure agent stop-grace=1h
    start_agent
    open_shell
    local id=0 ending
    for ending in cancel:129 timeout:129 TERM:143 HUP:129 QUIT:131 escape:143 stop:143 keeper:1 KILL:; do
        id=$((id + 1))
        enter "clear; ./run" "^job$id>"
        enter "printf '\\033[?1049h\\033[?25l\\033[?1000h'; echo drawn \$NIGH_JOB_ID" "drawn $id"
        screen_is 1 0 1
        case ${ending%:*} in
        cancel) nigh cancel "$id" ;;
        timeout) nigh set "$id" --timeout 1ms ;;
        escape) term send-keys C-] C-] C-] ;;
        keeper) kill_keeper ;;
        stop)
            kill -TSTP "$(<client)"
            eventually on_screen 'Stopped'
            screen_is 0 1 0
            enter 'sound stopped' 'sound stopped: '
            term send-keys fg Enter
            eventually screen_is 1 0 1
            eventually state running "$id"
            eventually keys_are -isig
            kill -TERM "$(<client)"
            ;;
        *) kill "-${ending%:*}" "$(<client)" ;;
        esac
        eventually process_ended "$(<client)"
        eventually screen_is 0 1 0
        enter "sound $id" "sound $id: ${ending#*:}"
    done
    eventually job "$id" '.state == "cancelled" or .signal == 1'
}

@test "without a terminal, input and output keep their bytes, and the job's terminal is its user's" {
    share_programs
    start_agent
    head -c 300000 "$PROGRAMS/nigh" >bytes
    nigh run --pty -- cat < <(cat bytes) | cmp - bytes
    same "$(as_user 4242 "${GROUPS[0]}" nigh run --pty -- sh -c 'stat -Lc %u /dev/stderr >/dev/tty; stty size <&2 >&2' </dev/null)" $'4242\n24 80'
    nigh run --pty -- yes </dev/null | head -n 1 >first
    same "${PIPESTATUS[0]} $(<first)" '141 y'
    exits 1 nigh run --pty -- echo lost </dev/null >/dev/full 2>said
    grep -q 'No space left' said
    refused 'no --output' nigh run --pty --output out -- true
    refused 'unknown option --pty' nigh submit --pty -- true
}
