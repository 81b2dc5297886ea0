# What the cases share. A case runs in an empty folder, beside others, so it looks only at its own jobs. A job that must
# stay running reads a FIFO, and the case lets it go by opening that.

unset "${!SBATCH_@}" "${!SQUEUE_@}" "${!SACCT_@}" "${!SINFO_@}" CUDA_VISIBLE_DEVICES

# eventually COMMAND...: the runner's timeout bounds the wait.
eventually() {
    local tenths=1
    until "$@" &>/dev/null; do
        sleep "0.$tenths"
        ((tenths == 9)) || ((tenths++))
    done
}

# For its first seconds in Slurm's accounts, a short job has the name "allocation" and lacks most fields. A task may
# not be listed with its array at all.
has_ended() {
    local rows
    rows=$(sacct -nXP -o jobid,state,jobname -j "$1") || return
    [[ -n $rows && ! $rows =~ PENDING|RUNNING|REQUEUED|allocation ]] || return
    [[ $rows != "$1"_* ]] || (($(wc -l <<<"$rows") == $(squeue -h -r -t all -j "$1" | wc -l)))
}

# finish ID...: waits until the accounts have each as ended.
finish() {
    local id
    for id; do
        eventually has_ended "$id"
    done
}

queue_shows() {
    [[ $(squeue -h -j "$1" -o "$2") == "$3" ]]
}

# settles ID FORMAT TEXT: Slurm works out a reason some time after the submission.
settles() {
    local deadline=$((SECONDS + 30))
    until queue_shows "$@" || ((SECONDS > deadline)); do
        sleep 0.3
    done
    if ((SECONDS > deadline)); then
        squeue -h -j "$1" -o "$2"
    else
        echo "$3"
    fi
}

# ids VARIABLE...: where the first number of a line is the id in one of them, puts <VARIABLE> in its place.
ids() {
    local name script=''
    for name; do
        script+="s/^([^0-9]*)${!name}([^0-9]|\$)/\\1<$name>\\2/;t;"
    done
    sed -E "$script"
}

# outcome VARIABLE...: waits for those jobs, and prints the state and exit code of each.
outcome() {
    local name
    for name; do
        finish "${!name}"
        sacct -nXP -o jobid,state,exitcode -j "${!name}" | sed "s/ by $UID|/ by <uid>|/" | ids "$name" | sort -V
    done
}

# The times, the user and the host in a table, whose padding depends on them.
plain() {
    sed -E "s/[0-9]{4}-[0-9-]{5}T[0-9:]{8}/<time>/g; s/\\b($USER|${USER:0:8})\\b/<user>/g
        s/\\b${HOSTNAME%%.*}\\b/<host>/g; s/ +/ /g"
}

show() {
    local file
    for file; do
        echo "[$file]"
        cat "$file"
    done
}

# fields ID KEY...: from `scontrol show job`.
fields() {
    local IFS='|'
    scontrol show job "$1" | grep -oE "(^| )(${*:2})=[^ ]*" | tr -d ' ' | sort | paste -sd ' '
}

status() {
    "$@"
    echo "status $?"
}

# refused COMMAND...: the words of an error are not compared, only that there are some, and on which stream.
refused() {
    local output code=0
    output=$("$@" 2>refused.err) || code=$?
    echo "$*: status $code${output:+, output}$([[ ! -s refused.err ]] || echo ', error')"
}
