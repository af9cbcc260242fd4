"""The run's search model: any scikit-learn estimator, as the `model` block names it."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import numpy as np

from hillstep import provenance
from hillstep.errors import Crash, UserError, suggest
from hillstep.tasks.supervised.scoring import threads
from hillstep.tasks.supervised.scoring.metrics import METRICS, Metric, priors_of, tilted
from hillstep.tasks.supervised.scoring.units import Unitless

# A forest can vote 0 for the true class, and one such row would decide a log loss. So every model's probabilities
# are mixed with this much of the uniform distribution. The order of rows and of classes is unchanged.
SMOOTHING = 0.01
BOOSTING = "hillstep.tasks.supervised.scoring.boosting"
_TREE_MODULES = (
    BOOSTING,
    "sklearn.tree",
    "sklearn.ensemble._forest",
    "sklearn.ensemble._gb",
    "sklearn.ensemble._hist",
    "lightgbm",
    "xgboost",
    "catboost",
)


class Model:
    by_name = False  # whether it may ask for a feature by name, so that none can be set aside

    def __init__(
        self, block: Mapping[str, Any], classes: int, root: Path, openmp: bool = True, metric: Metric = METRICS["rmse"]
    ) -> None:
        """`classes` is 0 for regression. Without `openmp`, a boosting model keeps to one thread."""
        self.parameters = {key: value for key, value in block.items() if key not in ("_target_", "classifier")}
        self.race_trees: list[int] = self.parameters.pop("race_trees", None) or []
        self.rescale_target: bool = self.parameters.pop("rescale_target", True)
        self.fixed: bool = self.parameters.pop("fixed", True)
        self.confirm: bool = self.parameters.pop("confirm", False)
        self.target = (classes and block.get("classifier")) or block.get("_target_")
        self.make = provenance.locate(self.target, root)
        self.classes, self.openmp, self.root, self.metric = classes, openmp, root, metric
        self.arguments = {key: _instantiated(value, root) for key, value in self.parameters.items()}

    def __str__(self) -> str:
        parameters = ", ".join(f"{key}={value}" for key, value in self.parameters.items())
        return f"{str(self.target).rpartition('.')[2]}({parameters})"

    @property
    def is_trees(self) -> bool:
        return type(self.make(**self.arguments)).__module__.startswith(_TREE_MODULES)

    @property
    def is_boosting(self) -> bool:
        """Whether it is hillstep's own, which may be fitted in several threads at once."""
        return str(self.target).startswith(BOOSTING)

    def on(self, names: Sequence[str], origins: Sequence[str]) -> Self:
        """The model for features of these names."""
        return self

    def close(self) -> None:
        """Ends any process that it has started."""

    def estimator(self, trees: int | None = None) -> Any:
        """A new one, not yet fitted."""
        estimator = self.make(**deepcopy(self.arguments) | ({"n_estimators": trees} if trees else {}))
        if self.metric.aim == "log1p":
            from sklearn.compose import TransformedTargetRegressor

            return TransformedTargetRegressor(estimator, func=np.log1p, inverse_func=np.expm1, check_inverse=False)
        return estimator

    def fit(self, features: np.ndarray, target: np.ndarray, seed: int, trees: int | None = None) -> Any:
        estimator, is_trees = self.estimator(trees), self.is_trees
        as_given = bool(self.classes) or not self.rescale_target or self.metric.aim == "log1p"
        set_every(estimator, "random_state", seed)
        if "n_jobs" not in self.parameters and is_trees:
            set_every(estimator, "n_jobs", -1)
        try:
            with threads.silent(), self._threads():
                fitted = Unitless.fit(estimator, features, target, is_trees, as_given)
        except (ValueError, ArithmeticError) as error:
            raise Crash(f"the model could not be fitted: {error}") from error
        if is_trees:
            set_every(estimator, "n_jobs", 1)  # threads would add up the trees' votes in any order
        return fitted

    def _threads(self) -> AbstractContextManager[Any]:
        return nullcontext() if self.openmp else threads.single("openmp")

    def predict(self, estimator: Any, features: np.ndarray) -> np.ndarray:
        with self._threads():
            return predictions(estimator, features, self.classes)

    def for_metric(self, predicted: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Unless the model is fixed, a rare class gets the say that the metric gives it. `target` was learnt."""
        return tilted(predicted, priors_of(target, self.classes, 0 if self.fixed else self.metric.tilts[0]))

    def check(self, target: np.ndarray) -> None:
        """Fits a few rows of noise, so that a mistake in the `model` block is found before it can crash a trial."""
        from sklearn.base import is_classifier

        if not callable(self.make):
            raise UserError(f"model._target_ must name an estimator's class, which '{self.target}' is not.")
        accepted = inspect.signature(self.make).parameters
        if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in accepted.values()):
            for key in self.parameters.keys() - accepted.keys():
                raise UserError(f"Unknown setting 'model.{key}' for {self.target}. {suggest(key, accepted)}")
        try:
            estimator = self.make(**self.arguments)
            if is_classifier(estimator) != bool(self.classes):
                kind = "classifier" if self.classes else "regressor"
                raise UserError(f"This target needs a {kind}, which {self.target} is not. Change model._target_.")
            if not (isinstance(self.race_trees, list) and all(isinstance(n, int) and n > 0 for n in self.race_trees)):
                raise UserError("model.race_trees must be a list of tree counts, such as [25, 100].")
            target = target[:: max(1, len(target) // 100)]
            if self.classes:
                target = np.arange(len(target)) % self.classes
            noise = np.random.default_rng(0).random((len(target), 40))
            self.predict(self.fit(noise, target, 0, *self.race_trees[:1]), noise)
        except (TypeError, ValueError, AttributeError, Crash) as error:
            raise UserError(f"The model {self} does not work: {error}") from error


def predictions(estimator: Any, features: np.ndarray, classes: int) -> np.ndarray:
    """Numbers, or (rows, classes) probabilities."""
    if classes:
        predicted = np.zeros((len(features), classes))
        seen = estimator.classes_  # a fold may lack a rare class, and boosting gives two columns even for one
        predicted[:, seen] = estimator.predict_proba(features) if len(seen) > 1 else 1
        predicted = smoothed(predicted)
    else:
        predicted = np.ravel(estimator.predict(features))
    if not np.isfinite(predicted).all():
        raise Crash("the model's predictions are not all finite numbers; look for features of an extreme size")
    return predicted


def smoothed(probabilities: np.ndarray) -> np.ndarray:
    return SMOOTHING / probabilities.shape[1] + (1 - SMOOTHING) * probabilities


def _instantiated(value: Any, root: Path) -> Any:
    """As Hydra does: a block with a `_target_` becomes that, called with the block's other keys.

    One without other keys that names a function, such as `numpy.log`, stands for the function.
    """
    if isinstance(value, list):
        return [_instantiated(each, root) for each in value]
    if not isinstance(value, Mapping):
        return value
    arguments = {key: _instantiated(each, root) for key, each in value.items() if key != "_target_"}
    if "_target_" not in value:
        return arguments
    make = provenance.locate(value["_target_"], root)
    try:
        return make(*arguments.pop("_args_", ()), **arguments) if arguments or inspect.isclass(make) else make
    except (TypeError, ValueError) as error:
        raise UserError(f"{value['_target_']}, inside the `model` block, cannot be made: {error}") from error


def set_every(estimator: Any, name: str, value: int) -> None:
    """Sets a parameter wherever the estimator, or a step inside it, has one of that name."""
    estimator.set_params(**{key: value for key in estimator.get_params() if key.rpartition("__")[2] == name})


def ridge(alpha: float = 1.0) -> Any:
    from sklearn.linear_model import Ridge

    return _standardised(Ridge(alpha=alpha))


def logistic(alpha: float = 1.0) -> Any:
    from sklearn.linear_model import LogisticRegression

    return _standardised(LogisticRegression(C=1 / alpha, max_iter=500))


def _standardised(estimator: Any) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), estimator)
