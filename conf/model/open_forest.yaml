# @package _global_
# The default for materials: it tells ideas apart fastest (docs/benchmarks.md). Other keys are passed to the estimator.
model:
  _target_: sklearn.ensemble.ExtraTreesRegressor
  classifier: sklearn.ensemble.ExtraTreesClassifier
  n_estimators: 60
  max_features: 0.3
  fixed: false    # an idea may define make_model
  confirm: false  # true has a keep lower the final model's error too, which is slow on every block's columns
