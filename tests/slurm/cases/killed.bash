job=$(sbatch --parsable --wrap 'kill -KILL $$')
missing=$(sbatch --parsable --wrap no-such-command)
outcome job missing
status sbatch -Q -W --wrap 'kill -TERM $$'
