#!/usr/bin/env bats
# `make install` from a clone. It compiles everything, so `make lint-packages` runs it rather than `make test`.

# shellcheck source=../e2e/harness.bash
source "$BATS_TEST_DIRNAME/../e2e/harness.bash"

in_clone() {
    env -u MAKEFLAGS -u BUILD make -s -C "$BATS_FILE_TMPDIR/$1" -j"$(nproc)" CFLAGS='-O0 -fno-builtin' "${@:2}"
}

# Leaves an installation in $INSTALLED, and its sources under another name than they were built in.
setup_file() {
    export INSTALLED=$BATS_FILE_TMPDIR/prefix
    git clone -q "file://$CHECKOUT" "$BATS_FILE_TMPDIR/clone"
    in_clone clone install PREFIX="$INSTALLED"
    cp -a "$BATS_FILE_TMPDIR"/{clone,copy}
    rm -rf "$BATS_FILE_TMPDIR/clone"
}

start_installed() {
    PROGRAMS=$INSTALLED/libexec/nigh PATH=$INSTALLED/bin:$PATH
    start_agent --policy adaptive
}

# offered LINE: what bash would complete it with.
offered() {
    COMP_LINE=$1 bash -c 'source "$1"; COMP_POINT=${#COMP_LINE}; _nigh; echo "${COMPREPLY[*]}"' - \
        "$INSTALLED/share/bash-completion/completions/nigh"
}

@test "with its checkout deleted, the installed nigh runs a job by context" {
    start_installed
    context alice out
    submit --for alice -- echo report
    state queued 1
    context alice in
    "$INSTALLED/bin/nigh" wait 1
    logged 1 report
    PATH=$INSTALLED/libexec/nigh/slurm:$PATH sbatch --wait -o out --wrap 'srun echo step'
    same "$(<out)" step
    "$INSTALLED/sbin/nighd" --check --config "$INSTALLED/etc/nigh/nighd.conf"
    grep -q "^ExecStart=.*$INSTALLED/" "$INSTALLED/lib/systemd/system/nighd.service"
    not grep -rE '/usr/.*/nigh' "$INSTALLED/lib"
}

@test "DESTDIR appears in no file, and uninstall leaves nothing" {
    in_clone copy install DESTDIR="$T/a root" PREFIX=/usr
    [[ -x "a root/usr/bin/nigh" && -f "a root/etc/nigh/nighd.conf" ]]
    not grep -rF "$T" "a root"
    in_clone copy uninstall DESTDIR="$T/a root" PREFIX=/usr
    same "$(find "a root" ! -type d -o -name '*nigh*')" ''
}

@test "a changed configuration outlasts install and uninstall" {
    in_clone copy install DESTDIR="$T/root"
    echo 'slots-max = 3' >>root/etc/nigh/nighd.conf
    in_clone copy install DESTDIR="$T/root"
    in_clone copy uninstall DESTDIR="$T/root"
    same "$(find root ! -type d)" root/etc/nigh/nighd.conf
    grep -qx 'slots-max = 3' root/etc/nigh/nighd.conf
}

@test "the man pages render without warnings, and nigh(1) has the commands and their options" {
    for page in "$INSTALLED"/share/man/*/*; do
        same "$(groff -man -ww -z "$page" 2>&1)" ''
    done
    groff -man -Tascii -P-cbou "$INSTALLED/share/man/man1/nigh.1" >page
    grep -qx ' *nigh context set' page
    grep -q -- '--for SUBJECT' page
    grep -q -- '--machines M' page
}

@test "completion offers commands, options, job ids and policies" {
    start_installed
    submit -- true
    submit -- true
    same "$(offered 'nigh subm')" submit
    same "$(offered 'nigh context s')" 'set show'
    same "$(offered 'nigh submit --for alice --pree')" --preempt
    same "$(offered 'nigh context set alice proximity=n')" near
    same "$(offered 'nigh cancel ')" '1 2'
    same "$(offered 'nigh cancel --state fr')" frozen
    same "$(offered 'nigh set 1 --unset prio')" priority
    same "$(offered 'nigh policy use fif')" 'fifo-cancel fifo'
    same "$(offered 'nigh sim --policy=ada')" adaptive
    same "$(offered 'nigh run -- sha256s')" sha256sum
    same "$(offered 'nigh plan ')" 'assign workflow train'
    same "$(offered 'nigh plan assign --mac')" --machines
    same "$(offered 'nigh template add report --par')" --param
    same "$(offered 'nigh submit --preempt w')" weight
    same "$(offered 'nigh submit --env ')$(offered 'nigh workflow wait ')$(offered 'nigh set 1 --unset ke')" ''
    zsh -n "$INSTALLED/share/zsh/site-functions/_nigh"
}
