sinfo | head -n 1 | plain
sinfo -o %P
sinfo -h -o '%R %a %l %D %c %m %G'
sinfo -h -N -o '%N %P' | plain
sinfo -h -p nowhere
sbatch --version | cut -d ' ' -f 1 | grep -c slurm
