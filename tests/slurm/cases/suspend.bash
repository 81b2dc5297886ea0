mkfifo go
job=$(sbatch --parsable --wrap 'touch up; cat go')
eventually test -e up
status scontrol suspend "$job"
settles "$job" '%T %t' 'SUSPENDED S'
status scontrol resume "$job"
settles "$job" '%T %t' 'RUNNING R'
: >go
outcome job
