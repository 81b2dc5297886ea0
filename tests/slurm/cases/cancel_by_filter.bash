a=$(sbatch --parsable -J "doomed-$$" -H --wrap true)
b=$(sbatch --parsable -J "doomed-$$" --wrap 'touch up; exec sleep 600')
c=$(sbatch --parsable -J "spared-$$" -H --wrap true)
eventually test -e up
scancel --state=PENDING -u "$USER" --name="doomed-$$"
squeue -h -j "$a,$b,$c" -S i -o '%i %t' | ids a b c
scancel -n "doomed-$$"
outcome a b
squeue -h -j "$c" -o %t
scancel "$c"
