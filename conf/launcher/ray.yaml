# @package _global_
# Trials run on a Ray cluster, whose nodes need hillstep but no shared file system. Needs the `ray` extra.
launcher:
  _target_: hillstep.launchers.ray.Ray
  workers: 2
  address: null        # the head node's HOST:PORT, or auto. Without one, a private Ray starts on this machine
  accelerator: null    # a kind of GPU by Ray's name for it, such as H100
