mkdir logs
job=$(sbatch --parsable -J train -o logs/%x-%j.out -e 'logs/%u.%N.100%%.err' --wrap 'echo out; echo err >&2')
padded=$(sbatch --parsable -o %8j.log --wrap true)
plain=$(sbatch --parsable -o %A_%a.plain --wrap true)
finish "$job" "$padded" "$plain"
cat "logs/train-$job.out" "logs/$USER.${HOSTNAME%%.*}.100%.err"
status test -e "$(printf %08d "$padded").log"
printf '%s\n' *.plain | ids plain
