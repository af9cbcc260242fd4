# @package _global_
# Each trial runs in a detached process on this machine. Workers divide its cores, and get a GPU each.
launcher:
  _target_: hillstep.launchers.Local
  workers: 1
