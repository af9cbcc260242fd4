"""Which knobs to turn next, and where to. A pure function of what has been scored."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from hillstep.agents.builtin.knobs.declarations import Knob, Range, Value

MODELLED_DRAWS, RANDOM_DRAWS = 5, 500

Values = dict[str, Value]


@dataclass(frozen=True)
class Observation:
    values: Values
    loss: float | None  # lower is better; infinite for an idea that cannot be used, and None for one in flight


@dataclass(frozen=True)
class Draw:
    changes: Values
    evidence: int  # how many scored ideas the sampler was given; 0 for a random draw


def proposals(knobs: Sequence[Knob], seen: Sequence[Observation], seed: str) -> Iterator[Draw]:
    """Changes to the knobs' present values, none of which leads to values that have been seen."""
    rng, present = random.Random(seed), {knob.name: knob.value for knob in knobs}
    known = [observation.values for observation in seen]
    for turned, evidence in _plan(knobs, seen, present, rng):
        drawn = _draw(turned, evidence, rng.getrandbits(32))
        if present | drawn not in known:
            known.append(present | drawn)
            changes = {name: value for name, value in drawn.items() if value != present[name]}
            yield Draw(changes, sum(each.loss is not None for each in evidence))


def _plan(
    knobs: Sequence[Knob], seen: Sequence[Observation], present: Values, rng: random.Random
) -> Iterator[tuple[list[Knob], list[Observation]]]:
    """The knobs to draw, and the evidence to draw them on.

    One at a time, the least tried first: an idea starts out fairly well tuned, so turning many nearly always spoils it.
    """
    for knob in sorted(knobs, key=lambda knob: (len({each.values[knob.name] for each in seen}), rng.random())):
        # A trial that turned only other knobs says nothing of this one, and would count against where it stands.
        evidence = [each for each in seen if each.values == present or each.values[knob.name] != knob.value]
        yield from [([knob], evidence)] * MODELLED_DRAWS
        yield from [([knob], [])] * MODELLED_DRAWS  # among a few choices, the model keeps to those that were tried
    for _ in range(RANDOM_DRAWS):
        yield rng.sample(knobs, rng.randint(1, len(knobs))), []


def _draw(knobs: Sequence[Knob], evidence: Sequence[Observation], seed: int) -> Values:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {knob.name: _distribution(knob) for knob in knobs}
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=1))
    for observation in evidence:
        params = {knob.name: observation.values[knob.name] for knob in knobs if _holds(knob, observation)}
        spaces = {name: space[name] for name in params}
        loss = math.inf if observation.loss is None else observation.loss  # which steers away from what is in flight
        study.add_trial(optuna.trial.create_trial(params=params, distributions=spaces, value=loss))
    drawn = study.ask(space).params
    return {k.name: k.domain.tidy(drawn[k.name]) if isinstance(k.domain, Range) else drawn[k.name] for k in knobs}


def _holds(knob: Knob, observation: Observation) -> bool:
    value = observation.values[knob.name]
    return knob.domain.holds(value) if isinstance(knob.domain, Range) else value in knob.domain


def _distribution(knob: Knob) -> BaseDistribution:
    domain = knob.domain
    if not isinstance(domain, Range):
        return CategoricalDistribution(domain)
    if domain.whole:
        return IntDistribution(int(domain.low), int(domain.high), log=domain.log)
    return FloatDistribution(domain.low, domain.high, log=domain.log)
