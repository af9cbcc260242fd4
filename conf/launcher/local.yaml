# @package _global_
# Each trial runs in a detached process on this machine.
launcher:
  _target_: hillstep.launchers.Local
