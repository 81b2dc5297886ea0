cat >hello.sh <<'END'
#!/bin/bash
echo out
echo err >&2
cat
END
said=$(sbatch hello.sh)
job=${said##* }
ids job <<<"$said"
outcome job
printf '%s\n' * | ids job
cat "slurm-$job.out"
sacct -nXP -j "$job" -o jobname
