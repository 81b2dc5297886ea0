export KEPT=kept OTHER=other
printf '%s\n' '#!/bin/sh' 'echo "${KEPT-unset} ${OTHER-unset} ${NEW-unset} ${SLURM_JOB_ID:+id} ${SLURM_EXPORT_ENV-unset}"' >job.sh
a=$(sbatch --parsable -o default job.sh)
b=$(sbatch --parsable -o added --export=ALL,NEW=1,OTHER=changed job.sh)
c=$(sbatch --parsable -o listed --export=KEPT,NEW='a b' job.sh)
d=$(sbatch --parsable -o nothing --export=NONE job.sh)
finish "$a" "$b" "$c" "$d"
show default added listed nothing
