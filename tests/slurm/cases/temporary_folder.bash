unset TMPDIR
usual=$(sbatch --parsable -o usual --wrap 'echo "$TMPDIR $ENVIRONMENT"')
mkdir scratch
given=$(TMPDIR=$PWD/scratch sbatch --parsable -o given --wrap 'basename "$TMPDIR"')
finish "$usual" "$given"
show usual given
