# @package _global_
# A search over hillstep's own descriptor blocks. It needs no key and no network.
agent:
  _target_: hillstep.agents.builtin.Builtin
