"""Inside the sandbox: fits an idea's model on one fold, or predicts with one, in a process that then ends."""

import ast
import faulthandler
import inspect
import pickle
import socket
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from hillstep.errors import Crash, suggest
from hillstep.sandbox import forks
from hillstep.sandbox.channel import Channel
from hillstep.sandbox.child import load_idea
from hillstep.tasks.supervised.scoring.connection import receive_request, send_bytes
from hillstep.tasks.supervised.scoring.idea_model import FUNCTION
from hillstep.tasks.supervised.scoring.models import BOOSTING, set_every

SECRET_FAILURE = (
    "the idea's model failed on a fold, although it ran on the exploration rows. Its message is withheld, since it had "
    "seen labels that judge ideas. Look for a feature or a class that a fold may lack, and for files outside its folder"
)


def main(idea: str, module: str, seconds: float, descriptor: int) -> None:
    for name in (BOOSTING, "sklearn.ensemble", *_libraries(Path(idea))):
        with suppress(Exception):  # the idea's own import will report it
            import_module(name)
    forks.serve(Channel(socket.socket(fileno=descriptor)), partial(_job, idea, module, seconds), SECRET_FAILURE)


def _libraries(idea: Path) -> Iterator[str]:
    """What the idea imports, to be loaded once for all jobs. Its own modules are not on the path yet."""
    for path in idea.rglob("*.py"):
        with suppress(SyntaxError, ValueError):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                    yield node.module


def _job(idea: str, module: str, seconds: float, channel: Channel) -> None:
    faulthandler.dump_traceback_later(0.9 * seconds)
    load_idea(idea)
    make, request = getattr(import_module(module), FUNCTION), receive_request(channel)
    frame = partial(as_frame, names=request["names"], origins=request["origins"])
    if "content" not in request:
        send_bytes(channel, cloudpickle.dumps(_fit(make, request, frame(request["features"]))))
        return
    estimator = pickle.loads(request["content"])
    for _ in range(2):
        channel.send_array(_predict(estimator, frame(receive_request(channel)), request["classes"]))


def _fit(make: Any, request: dict[str, Any], features: pd.DataFrame) -> Any:
    np.random.seed(request["seed"])
    estimator = make(request["learner"]) if inspect.signature(make).parameters else make()
    if inspect.isclass(estimator) or not hasattr(estimator, "fit"):
        raise Crash(
            f"{FUNCTION} must return an estimator, with `fit` and `predict`, and not {type(estimator).__name__}"
        )
    if hasattr(estimator, "get_params"):
        set_every(estimator, "random_state", request["seed"])
    try:
        estimator.fit(features, request["target"])
    except KeyError as error:
        error.add_note(f"X has the encoded features. {suggest(str(error.args[0]), list(features))}")
        raise
    return estimator


def _predict(estimator: Any, features: pd.DataFrame, classes: int) -> np.ndarray:
    if not len(features):
        return np.empty(0)
    given = np.asarray(estimator.predict_proba(features) if classes else estimator.predict(features), float)
    seen = np.asarray(getattr(estimator, "classes_", range(classes)), int) if classes else np.zeros(1, int)
    if given.size != len(features) * len(seen):
        raise Crash(f"the idea's model gave predictions of shape {given.shape} for {len(features)} rows")
    predicted = np.zeros((len(features), classes or 1))
    predicted[:, seen] = given.reshape(len(features), -1)
    return predicted


def as_frame(values: np.ndarray, names: list[str], origins: list[str]) -> pd.DataFrame:
    """A category that has been spread over several features also stands under its own name, as one code for a value."""
    columns, sources = dict(zip(names, np.array(values.T, float), strict=True)), np.array(origins, object)
    for origin in dict.fromkeys(origins):
        own = [name for name, source in zip(names, sources, strict=True) if source == origin]
        if origin not in columns and all(name.startswith(origin) for name in own):
            indicators = sum(code * columns[name] for code, name in enumerate(own, start=1))
            columns[origin] = columns.get(f"{origin} (rank by frequency)", indicators)
    return pd.DataFrame(columns)
