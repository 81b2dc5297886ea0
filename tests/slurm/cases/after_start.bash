mkfifo go
server=$(sbatch --parsable -H --wrap 'cat go')
client=$(sbatch --parsable -d after:"$server" --wrap 'echo hello >go')
settles "$client" '%T %r' 'PENDING Dependency'
scontrol release "$server"
outcome server client
cat "slurm-$server.out"
