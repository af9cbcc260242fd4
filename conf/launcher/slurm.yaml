# @package _global_
# Each trial is a Slurm job. The nodes must see the workspace and this Python. Needs the `slurm` extra.
launcher:
  _target_: hillstep.launchers.slurm.Slurm
  workers: 4           # jobs at a time, queued or running
  partition: null
  minutes: null        # each job's time limit; null is an hour and ten measurements
  cpus: 1
  memory_gb: null
  gpus: null           # 0 or 1; null asks for one if the task uses one and the partition has any
  options: {}          # further options of sbatch, such as {account: lab, qos: night}
