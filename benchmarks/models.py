"""Which model tells ideas apart fastest: the evidence (t) that one repeat gives for real gains, and what it costs."""

import time
from statistics import fmean

import materials

from hillstep.chemistry import blocks
from hillstep.loop.verdict import paired_gain

MODELS = {
    "extra trees, 60, 30% of features": ["model=extra_trees"],
    "extra trees, 30, 30% of features": ["model.n_estimators=30"],
    "extra trees, 120, 30% of features": ["model.n_estimators=120"],
    "extra trees, 60, all features": ["model.max_features=1.0"],
    "gradient boosting": ["model=gradient_boosting"],
    "random forest, 400": ["model=random_forest"],
    "ridge": ["model=ridge"],
}
# On each set, a block whose physics is known to matter there, added to a few plain statistics.
GAINS = {"gaps": blocks.charge_balance, "curie": blocks.magnetic_sublattices, "steels": blocks.element_fractions}


def measure(bench, added, seeds):
    base = blocks.stoichiometry(bench.compositions) | blocks.statistics(bench.compositions)
    before, after = bench.candidate(base), bench.candidate(base | added(bench.compositions))
    started = time.perf_counter()
    pairs = [(after.measure(seed), before.measure(seed)) for seed in seeds]
    seconds = (time.perf_counter() - started) / len(seeds)
    t = fmean(paired_gain([(ours.losses, theirs.losses)]).t for ours, theirs in pairs)
    return t, fmean(ours.score for ours, _ in pairs), seconds


def main():
    data = materials.parser(__doc__).parse_args().data
    results = {model: [] for model in MODELS}
    for name, added in GAINS.items():
        with materials.workspace(data, name) as root:
            for model, overrides in MODELS.items():
                results[model].append(measure(materials.Bench(root, *overrides), added, range(3)))
    unit = sum(seconds for _, _, seconds in next(iter(results.values())))
    print(f"{'':<36}{'time':>6}" + "".join(f"{f'{name}: t':>12}{'MAE':>8}" for name in GAINS))
    for model, rows in results.items():
        relative = sum(seconds for _, _, seconds in rows) / unit
        print(f"{model:<36}{relative:>6.2f}" + "".join(f"{t:>12.1f}{error:>8.3g}" for t, error, _ in rows))


if __name__ == "__main__":
    main()
