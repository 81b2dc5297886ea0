printf '%s\n' b a >data
umask 027
job=$(sbatch --parsable --input=data -o /dev/null -e err --wrap 'sort >sorted; echo lost; umask >&2')
outcome job
show sorted err
stat -c '%n %a' sorted err
