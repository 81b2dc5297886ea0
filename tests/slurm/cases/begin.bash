fixed=$(sbatch --parsable --begin=2037-03-04T05:06:07 --wrap true)
settles "$fixed" '%T %r %S' 'PENDING BeginTime 2037-03-04T05:06:07'
tomorrow=$(sbatch --parsable -b tomorrow --wrap true)
settles "$tomorrow" %r BeginTime
scancel "$fixed" "$tomorrow"
before=$EPOCHSECONDS
soon=$(sbatch --parsable --begin=now+2 -o out --wrap 'date +%s')
past=$(sbatch --parsable --begin=2020-01-01 --wrap true)
outcome soon past
status test "$(<out)" -ge $((before + 2))
