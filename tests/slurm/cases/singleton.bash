mkfifo go
first=$(sbatch --parsable -J "only-$$" -d singleton --wrap 'cat go; echo first >>order')
second=$(sbatch --parsable -J "only-$$" -d singleton --wrap 'echo second >>order')
settles "$second" '%T %r' 'PENDING Dependency'
: >go
outcome first second
cat order
