printf '%s\n' '#!/bin/sh' 'echo as submitted' 'head -n 2 "$0"' >job.sh
job=$(sbatch --parsable --hold -o out job.sh)
printf '%s\n' '#!/bin/sh' 'echo edited' >job.sh
rm job.sh
scontrol release "$job"
outcome job
cat out
