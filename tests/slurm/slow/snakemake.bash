cat >Snakefile <<'END'
rule all:
    input: "total.txt"

rule count:
    output: "counts/{n}.txt"
    threads: 2
    resources: mem_mb=500, runtime=10
    shell: "echo {wildcards.n} $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE >{output}"

rule total:
    input: expand("counts/{n}.txt", n=[1, 2])
    output: "total.txt"
    shell: "cat {input} >{output}"

rule broken:
    output: "broken.txt"
    shell: "touch {output}; exit 3"

rule endless:
    output: "endless.txt"
    shell: "touch started; sleep 600"
END
export XDG_CACHE_HOME=$PWD/cache
run=(snakemake --slurm --jobs 2 --default-resources --latency-wait 5 --max-status-checks-per-second 1)

states() {
    local id
    sed -n 's/.*with SLURM jobid \([0-9]*\).*/\1/p' "$1" | while read -r id; do
        finish "$id"
        sacct -nXP -j "$id" -o state | cut -d ' ' -f 1
    done
}

"${run[@]}" -- all &>all.log
echo "status $?"
cat total.txt
states all.log

"${run[@]}" -- broken &>broken.log
echo "status $?"
grep -o "SLURM status is: '.*'" broken.log
states broken.log
status test -e broken.txt

# Ctrl-C. Snakemake cancels only the jobs that it is not asking about at that moment, so the signal waits for a pause.
env --default-signal=INT "${run[@]}" --max-status-checks-per-second 0.1 --verbose -- endless &>endless.log &
eventually test -e started
asked=$(grep -c 'sacct output' endless.log)
asked_again() {
    (($(grep -c 'sacct output' endless.log) > asked))
}
eventually asked_again
kill -INT $!
wait $!
echo "status $?"
states endless.log
