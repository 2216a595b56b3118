#!/bin/sh
# Starts a one-node Slurm cluster, runs a search on it in four shards, and checks
# that the result is the unsharded one. The cluster has a network namespace and
# a key of its own, so it can neither reach nor disturb a real one.
#
#   check.sh HOLDFAST [ARGUMENTS OF holdfast train]
#
# It needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
set -eu
[ -n "${IN_NAMESPACE:-}" ] || IN_NAMESPACE=1 exec unshare --net "$0" "$@"
ip link set lo up
ip address add 127.0.0.2/8 dev lo # without a second address, the resolver returns none

holdfast=$(realpath "$1")
shift
submit=$(realpath "$(dirname "$0")/submit.sh")
work=$(mktemp -d)
daemons=
trap 'kill $daemons; wait; rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
chmod 755 "$work"
cd "$work"

export SLURM_CONF="$work/slurm.conf"
cat >"$SLURM_CONF" <<CONF
ClusterName=holdfast
SlurmctldHost=$(hostname -s)(127.0.0.1)
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=node NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=node Default=YES
CONF
echo CgroupPlugin=cgroup/v1 >cgroup.conf # v2 would ask systemd for a scope

# within SECONDS COMMAND... repeats a command until it succeeds.
within() {
	deadline=$(($(date +%s) + $1))
	shift
	until "$@"; do
		[ "$(date +%s)" -lt "$deadline" ] || { tail -n 20 ./*.log >&2; exit 1; }
		sleep 1
	done
}
idle() { [ "$(sinfo --noheader --format=%t)" = idle ]; }
drained() { queue=$(squeue --noheader) && [ -z "$queue" ]; }

mungekey --create --keyfile=munge.key
munged --foreground --key-file=munge.key --socket="$work/munge.socket" --pid-file=munge.pid --seed-file=munge.seed >munge.log 2>&1 &
daemons=$!
within 10 test -S munge.socket
mkdir state spool
slurmctld -D >slurmctld.log 2>&1 &
daemons="$daemons $!"
slurmd -D -N node >slurmd.log 2>&1 &
daemons="$daemons $!"
within 60 idle

if [ $# -eq 0 ]; then
	awk 'BEGIN { print "site,a,b,y"; for (i = 0; i < 3000; i++) { a = rand(); b = rand(); print i % 3 "," a "," b "," a * b + rand() / 10 } }' >sites.csv
	set -- sites.csv --env site --target y
fi
"$submit" 4 "$holdfast" train "$@" --out sharded
within 900 drained
grep '^comparing' slurm-*.out
[ "$(grep -l 'shard is finished' slurm-*_*.out | wc -l)" -eq 4 ]

"$holdfast" train "$@" --out whole >/dev/null
for file in run.json network.onnx rows.npz report.html; do
	cmp "sharded/$file" "whole/$file"
done
echo "The sharded search gave the same files as the unsharded one."
