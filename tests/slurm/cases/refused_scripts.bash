: >empty.sh
echo 'echo hello' >bare.sh
printf '#!/bin/sh\r\necho hello\r\n' >dos.sh
printf '#!/bin/sh\n#SBATCH --colour=red\n' >unknown.sh
printf '#!/bin/sh\n#SBATCH --mem = 1G\n' >spaces.sh
for script in missing empty bare dos unknown spaces; do
    refused sbatch -J "refused-$$" "$script.sh" | sed "s/ -J refused-$$//"
done
squeue -h -t all -n "refused-$$" | wc -l
