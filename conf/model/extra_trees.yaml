# @package _global_
# The default: it tells ideas apart fastest (docs/benchmarks.md). Other keys are passed to the estimator.
model:
  _target_: sklearn.ensemble.ExtraTreesRegressor
  classifier: sklearn.ensemble.ExtraTreesClassifier
  n_estimators: 60
  max_features: 0.3
