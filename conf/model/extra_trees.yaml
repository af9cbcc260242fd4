# @package _global_
# The default forest, fixed: ideas are features alone. Other keys are passed to the estimator.
model:
  _target_: sklearn.ensemble.ExtraTreesRegressor
  classifier: sklearn.ensemble.ExtraTreesClassifier
  n_estimators: 60
  max_features: 0.3
