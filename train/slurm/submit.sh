#!/bin/sh
# Runs a Holdfast command as a Slurm job array, then merges the shards in a job
# that waits for them. It prints the number of that last job.
#
#   submit.sh SHARDS holdfast train site*.csv --target y --out run
#
# sbatch reads its own SBATCH_* variables, such as SBATCH_PARTITION.
set -eu
[ $# -ge 2 ] || { echo "usage: $0 SHARDS COMMAND..." >&2; exit 2; }
shards=$1
shift
options="--parsable --job-name=holdfast --cpus-per-task=${CPUS_PER_TASK:-1}"

array=$(sbatch $options --array="1-$shards" /dev/stdin "$@" <<'JOB'
#!/bin/sh
exec "$@" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
JOB
)
# The merge does whatever a failed shard left undone, so it runs in any case.
sbatch $options --dependency="afterany:${array%%;*}" /dev/stdin "$@" <<'JOB'
#!/bin/sh
exec "$@"
JOB
