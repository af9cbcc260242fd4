"""The model that an idea defines. It is fitted and asked in confined processes, each of which sees one fold alone."""

import ast
import copy
import pickle
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from hillstep.errors import Crash
from hillstep.sandbox import Access, Limits
from hillstep.sandbox.channel import Channel
from hillstep.tasks import Bench
from hillstep.tasks.supervised.scoring.connection import Connection, send_bytes
from hillstep.tasks.supervised.scoring.features import GIVEN, Features
from hillstep.tasks.supervised.scoring.models import Model

T = TypeVar("T")
FUNCTION, MODEL_FILE = "make_model", "model.py"
FILES = ("idea.py", MODEL_FILE)  # the first that defines it counts
PROBES = 16  # rows that are predicted before the model is shown the others
MAX_BYTES = 2**31


def definition(source: bytes) -> ast.AST | None:
    """The statement at the top level of a module that defines or imports `make_model`."""
    with suppress(SyntaxError, ValueError):
        for node in reversed(ast.parse(source).body):
            match node:
                case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]) if name == FUNCTION:
                    return node
                case ast.ImportFrom(_, names) if any((each.asname or each.name) == FUNCTION for each in names):
                    return node
    return None


def home(idea: Path) -> Path | None:
    """The file in which an idea defines a model, if it does."""
    return next(
        (idea / name for name in FILES if (idea / name).is_file() and definition((idea / name).read_bytes())), None
    )


def needed(idea: Path, features: Features) -> list[str]:
    """The idea's columns that its model may ask for: those that its file names outside `featurize`."""
    named: set[str] = set()
    for path in idea.rglob("*.py") if home(idea) else ():
        if definition(source := path.read_bytes()):
            parts = (part for part in ast.parse(source).body if getattr(part, "name", "") != "featurize")
            named |= {str(node.value) for part in parts for node in ast.walk(part) if isinstance(node, ast.Constant)}
    pairs = zip(features.names, features.origins, strict=True)
    return list(dict.fromkeys(origin for name, origin in pairs if {name, origin} & named and origin != GIVEN))


class ModelProcess:
    """Jobs run one at a time: two that were alive together could tell each other their labels."""

    def __init__(self, bench: Bench, module: str, limits: Limits, private: Sequence[Path]) -> None:
        access = Access([bench.idea], deny=private, env={"JOBLIB_MULTIPROCESSING": "0"})  # its locks are shared memory
        entry, arguments = f"{__package__}.model_child:main", {"idea": bench.idea, "module": module}
        self.connection, self.lock = Connection(entry, arguments, bench.log, limits, access), threading.Lock()

    def ask(self, request: dict[str, Any], secret: bool, exchange: Callable[[Channel], T]) -> T:
        def job(control: Channel) -> T:
            ours, theirs = socket.socketpair()
            with ours:
                with theirs:
                    control.send(secret=secret)
                    control.send_file(theirs.fileno())
                channel = Channel(ours)
                channel.deadline = control.deadline
                send_bytes(channel, pickle.dumps(request))
                try:
                    result = exchange(channel)
                except (ValueError, KeyError, TypeError) as error:
                    raise Crash("the idea's model sent something that was not asked for") from error
            control.receive()
            return result

        with self.lock:
            return self.connection.ask(job)


@dataclass(frozen=True)
class Trained:
    """A fitted model as bytes, which only a confined process ever opens."""

    process: ModelProcess
    content: bytes
    columns: dict[str, list[str]]  # the features' names and origins
    classes: int
    secret: bool

    @property
    def classes_(self) -> np.ndarray:
        return np.arange(self.classes)

    def predict(self, features: np.ndarray) -> np.ndarray:
        """A row's features can hold the label of an earlier one, so no row may be predicted from the others."""
        probes = np.random.default_rng().permutation(len(features))[: min(PROBES, len(features) // 2)]

        def exchange(channel: Channel) -> list[np.ndarray]:
            answers = []
            for rows in (features[probes], features):
                send_bytes(channel, pickle.dumps(rows))
                answers.append(channel.receive_array((len(rows), self.classes or 1), "f8"))
            return answers

        request = {"content": self.content, "classes": self.classes, **self.columns}
        alone, together = self.process.ask(request, self.secret, exchange)
        if not np.isfinite(together).all() or (self.classes and not _probabilities(together)):
            raise Crash(f"the idea's model must predict {'probabilities' if self.classes else 'finite numbers'}")
        if not np.allclose(alone, together[probes], rtol=1e-5, atol=1e-3 * together.std()):
            raise Crash("the idea's model predicts a row differently among other rows. Each must follow from itself")
        return together if self.classes else together[:, 0]

    predict_proba = predict


def _probabilities(predicted: np.ndarray) -> bool:
    return bool(predicted.min() >= 0 and np.allclose(predicted.sum(axis=1), 1, atol=1e-3))


class IdeaModel(Model):
    """`make_model` gets the run's own model, to wrap or to ignore."""

    by_name = True

    def __init__(self, base: Model, process: ModelProcess) -> None:
        vars(self).update(vars(base), race_trees=[])
        self.process, self.columns = process, dict[str, list[str]]()

    @property
    def is_boosting(self) -> bool:
        return False

    def on(self, names: Sequence[str], origins: Sequence[str]) -> Self:
        other = copy.copy(self)
        other.columns = {"names": list(names), "origins": list(origins or names)}
        return other

    def close(self) -> None:
        self.process.connection.close()

    def fit(
        self, features: np.ndarray, target: np.ndarray, seed: int, trees: int | None = None, secret: bool = True
    ) -> Trained:
        """Unless a researcher may see these labels, they are `secret`: nothing that the model says is shown."""

        def exchange(channel: Channel) -> bytes:
            if not 0 < (size := int(channel.receive()["size"])) < MAX_BYTES:
                raise Crash("the idea's fitted model is larger than 2 GB")
            return channel.receive_array((size,), "u1").tobytes()

        request = {"learner": self.estimator(), "features": features, "target": target, "seed": seed, **self.columns}
        return Trained(self.process, self.process.ask(request, secret, exchange), self.columns, self.classes, secret)
