mkdir work
printf '%s\n' '#!/bin/bash' 'echo "in $(pwd -P), from $SLURM_SUBMIT_DIR"' >job.sh
a=$(sbatch --parsable --chdir=work -o relative job.sh)
b=$(sbatch --parsable -D "$PWD/work" job.sh)
finish "$a" "$b"
{
    cat work/relative "work/slurm-$b.out"
    sacct -nXP -j "$a" -o workdir
} | sed "s|$PWD|.|g"
