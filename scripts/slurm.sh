#!/usr/bin/env bash
# A real one-node Slurm that listens on loopback only and keeps everything in one directory.
#
#   apt-get install slurmctld slurmd slurm-client munge
#   eval "$(scripts/slurm.sh start [DIRECTORY])"     # as root; sets SLURM_CONF
#   scripts/slurm.sh stop [DIRECTORY]
#
# Jobs in the partition "urgent" pre-empt the others: "main" requeues its jobs, and "scavenge"
# cancels them. An array holds at most four jobs.
set -euo pipefail
PATH=$PATH:/usr/sbin
directory=$(realpath -m "${2:-${TMPDIR:-/tmp}/curiobench-slurm}")
export SLURM_CONF=$directory/slurm.conf

fail() {
    echo "$0: $*" >&2
    exit 1
}

wait_until() { # SECONDS COMMAND...
    local deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.2
    done
}

find_free_ports() {
    python3 -c 'import socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(each.getsockname()[1] for each in sockets))'
}

write_config() {
    read -r controller_port node_port < <(find_free_ports)
    cat > "$SLURM_CONF" <<END
ClusterName=curiobench
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/munge
# A requeued job waits until its credential has expired.
AuthInfo=socket=$directory/munge.socket,cred_expire=5
StateSaveLocation=$directory/state
SlurmdSpoolDir=$directory/spool
SlurmctldPidFile=$directory/slurmctld.pid
SlurmdPidFile=$directory/slurmd.pid
SlurmctldLogFile=$directory/slurmctld.log
SlurmdLogFile=$directory/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
MaxArraySize=4
MessageTimeout=60
ReturnToService=2
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=localhost Default=YES PriorityTier=1
PartitionName=scavenge Nodes=localhost PriorityTier=1 PreemptMode=CANCEL
PartitionName=urgent Nodes=localhost PriorityTier=2 PreemptMode=OFF
END
}

is_idle() { [[ $(sinfo --noheader --partition=main --format=%t 2> /dev/null) == idle ]]; }
is_empty() { [[ -z $(squeue --noheader 2> /dev/null) ]]; }
# A daemon is known by its command line too, since a stale id may be another process's by now.
has_exited() { ! grep -qsaF -- "$directory" "/proc/$1/cmdline"; }

start() {
    for program in munged slurmctld slurmd sbatch; do
        command -v $program > /dev/null || fail "$program is not installed."
    done
    ((EUID == 0)) || fail "slurmd needs root."
    mkdir -m 700 "$directory" || fail "Stop the cluster in $directory, or name a new directory."
    write_config
    trap 'tail -n 20 "$directory"/*.log >&2; stop' EXIT
    mkdir "$directory/state" "$directory/spool"
    mungekey --create --keyfile="$directory/munge.key"
    munged --force --socket="$directory/munge.socket" --key-file="$directory/munge.key" \
        --pid-file="$directory/munged.pid" --seed-file="$directory/munge.seed" \
        --log-file="$directory/munged.log" &>> "$directory/start.log"
    # The daemons listen on the address of the host's name, so they get a name of their own.
    unshare --uts sh -c 'hostname localhost && slurmctld -f "$0" && slurmd -f "$0"' "$SLURM_CONF" \
        &>> "$directory/start.log"
    wait_until 120 is_idle || fail "The node did not come up."
    trap - EXIT
    printf 'export SLURM_CONF=%q\n' "$SLURM_CONF"
}

stop() {
    grep -qsx ClusterName=curiobench "$SLURM_CONF" || fail "There is no cluster in $directory."
    if [[ -s $directory/slurmctld.pid ]] && scancel --me 2> /dev/null; then
        wait_until 60 is_empty || true
    fi
    for daemon in slurmd slurmctld munged; do
        pid=$(cat "$directory/$daemon.pid" 2> /dev/null) || continue
        has_exited "$pid" || kill "$pid"
        wait_until 30 has_exited "$pid" || kill -KILL "$pid"
    done
    rm -r "$directory"
}

case ${1:-} in
    start | stop) $1 ;;
    *) fail "Usage: $0 start|stop [DIRECTORY]" ;;
esac
