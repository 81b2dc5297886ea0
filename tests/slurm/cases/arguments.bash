printf '%s\n' '#!/bin/bash' 'printf "<%s>\n" "$@"' >job.sh
job=$(sbatch --parsable -o out job.sh one 'two words' '' --time=5 -o '$HOME')
outcome job
cat out
