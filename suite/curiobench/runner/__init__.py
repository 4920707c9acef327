"""Plan many runs, and execute them on worker processes or on Slurm."""
