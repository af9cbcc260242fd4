#!/usr/bin/env bash
# A Slurm of one node on loopback, to try launcher=slurm and to test it. All its state is in the folder that it is given.
#
#   apt-get install slurmctld slurmd slurm-client munge
#   scripts/slurm.sh start /tmp/slurm && export SLURM_CONF=/tmp/slurm/slurm.conf
#   scripts/slurm.sh stop /tmp/slurm
#
# It offers 8 cores and 2 GPUs whatever the machine has. The GPUs are names only, for jobs to ask for.
set -euo pipefail
if [[ $# != 2 || ! $1 =~ ^(start|stop)$ ]]; then
  echo "usage: $0 start|stop FOLDER" >&2
  exit 2
fi
folder=$(realpath -m "$2")
export PATH="$PATH:/usr/sbin" SLURM_CONF="$folder/slurm.conf"

stop() {
  [[ -f $SLURM_CONF ]] || return 0
  if [[ -f $folder/slurmctld.pid ]]; then
    timeout 5 scancel --partition=main || true
    for _ in {1..50}; do
      [[ -n $(timeout 2 squeue --noheader) ]] || break
      sleep 0.2
    done
  fi
  for daemon in slurmd slurmctld munged; do
    pid=$(cat "$folder/$daemon.pid" 2>/dev/null) || continue
    if [[ $(cat "/proc/$pid/comm" 2>/dev/null) == "$daemon" ]]; then
      kill "$pid"
      timeout 10 tail --pid="$pid" --sleep-interval=0.1 -f /dev/null || kill -KILL "$pid" || true
    fi
    rm -f "$folder/$daemon.pid"
  done
}

stop
[[ $1 == start ]] || exit 0
trap 'echo "Slurm did not start. Its logs are in $folder." >&2; stop' ERR

# The daemons listen on the address of their host's name, so where that is not loopback they get another name.
host=$(hostname -s) named=()
address=$(awk -v name="$(hostname)" '/^[0-9]/ { for (i = 2; i <= NF; i++) if ($i == name) { print $1; exit } }' /etc/hosts)
if [[ $address != 127.* ]]; then
  host=localhost address=127.0.0.1 named=(unshare --uts sh -c 'hostname localhost && exec "$@"' -)
fi
read -r controller node < <(python3 -c '
import socket
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(each.getsockname()[1] for each in held))')

mkdir -p "$folder"/{state,spool}
(umask 077 && head -c 128 /dev/urandom >"$folder/munge.key")
echo "Name=gpu File=/dev/zero,/dev/full" >"$folder/gres.conf"
cat >"$SLURM_CONF" <<END
ClusterName=hillstep
SlurmctldHost=$host($address)
SlurmctldPort=$controller
SlurmdPort=$node
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName=$host NodeAddr=$address CPUs=8 RealMemory=8000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES MaxTime=1-0 State=UP
END

munged --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" --pid-file="$folder/munged.pid" \
  --log-file="$folder/munged.log" --seed-file="$folder/munged.seed" --origin="$address" 2>/dev/null
"${named[@]}" slurmctld -c -f "$SLURM_CONF"
"${named[@]}" slurmd -c -f "$SLURM_CONF" -N "$host"
timeout 30 sh -c 'until [ "$(sinfo --noheader --format=%t)" = idle ]; do sleep 0.2; done'
echo "export SLURM_CONF=$SLURM_CONF"
