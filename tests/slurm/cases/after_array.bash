mkfifo go
first=$(sbatch --parsable -a 1-2 --wrap '[ $SLURM_ARRAY_TASK_ID = 1 ] || cat go; touch first$SLURM_ARRAY_TASK_ID')
each=$(sbatch --parsable -a 1-2 -d aftercorr:"$first" -o each%a --wrap 'echo first*')
all=$(sbatch --parsable -d afterok:"$first" -o all --wrap 'echo first*')
one=$(sbatch --parsable -d "afterok:${first}_1" -o one --wrap 'echo first*')
eventually test -s each1 -a -s one
: >go
outcome each all one
show each1 each2 all one
