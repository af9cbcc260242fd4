# @package _global_
# A linear model on standardised features, for descriptors that should read as an equation.
model:
  _target_: hillstep.tasks.supervised.scoring.models.ridge
  classifier: hillstep.tasks.supervised.scoring.models.logistic
  alpha: 1.0
