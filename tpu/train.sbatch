#!/usr/bin/env bash
# Usage: sbatch tpu/train.sbatch CONFIG [KEY=VALUE...] -o RUN
# One task for each GPU. Five minutes before the time limit the tasks save and stop, and the job queues again.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=8
#SBATCH --time=24:00:00
#SBATCH --signal=TERM@300
#SBATCH --requeue
#SBATCH --open-mode=append

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" jaxsep train "$@"
status=$?
if ((status == 130)); then scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"
