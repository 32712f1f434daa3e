#!/bin/bash
# up.sh DIR PORT PORT: a one-node SLURM on loopback, in DIR, as root. Nothing under /etc is touched.
set -eu
D=${1:?dir}; H=$(hostname -s)
mkdir -p $D/{state,spool,log,munge}; chmod 755 $D $D/munge
[ -f $D/munge/key ] || { head -c 128 /dev/urandom > $D/munge/key; chmod 600 $D/munge/key; }
cat > $D/slurm.conf <<EOF
ClusterName=local
SlurmctldHost=$H(127.0.0.1)
SlurmctldPort=$2
SlurmdPort=$3
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$D/munge/sock,cred_expire=10
StateSaveLocation=$D/state
SlurmdSpoolDir=$D/spool
SlurmctldPidFile=$D/slurmctld.pid
SlurmdPidFile=$D/slurmd.pid
SlurmctldLogFile=$D/log/slurmctld.log
SlurmdLogFile=$D/log/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=10
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
NodeName=$H NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000 Gres=gpu:4 State=UNKNOWN
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE PriorityTier=1 GraceTime=300 State=UP
PartitionName=urgent Nodes=ALL MaxTime=INFINITE PriorityTier=2 State=UP
EOF
for i in 0 1 2 3; do [ -e $D/gpu$i ] || mknod $D/gpu$i c 1 3; done   # clones of /dev/null
echo "Name=gpu File=$D/gpu[0-3]" > $D/gres.conf
export SLURM_CONF=$D/slurm.conf
munged --socket=$D/munge/sock --key-file=$D/munge/key --pid-file=$D/munged.pid \
       --log-file=$D/log/munged.log --seed-file=$D/munge/seed
slurmctld; slurmd
for i in $(seq 60); do [ "$(sinfo -h -p main -o %t)" = idle ] && exit 0; sleep 0.5; done; exit 1
