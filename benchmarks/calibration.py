"""How often the verdict keeps noise, how often it keeps a real gain, and how far a run's gain is overstated.

The folder holds the files that materials.py and whole_runs.py name, in materials/ and tabular/.
"""

import argparse
import random
import tempfile
from collections import Counter
from functools import partial
from itertools import islice, product
from pathlib import Path
from statistics import fmean, stdev

import materials
import numpy as np
import pandas as pd
import whole_runs
from scipy.signal import lfilter

from hillstep.chemistry import blocks, elements
from hillstep.chemistry.compositions import Compositions
from hillstep.loop.judge import Contest, Rival, judge
from hillstep.loop.verdict import NO_NOISE
from hillstep.settings import Autoresearch
from hillstep.tasks import Goal, Measurement
from hillstep.tasks.supervised.scoring.folds import assign_folds, mix

GOAL = Goal("score", True, "test")
STATS = ["mean", "avg_dev", "maximum"]  # of Magpie's properties: 66 features to start from


class Ladder:
    """A run in miniature: the real judge, without the sandbox, git or a journal."""

    def __init__(self, baseline, seed):
        self.settings, self.keeps, self.noise, self.trials = Autoresearch(seed=seed), [], NO_NOISE, 0
        self.offer(baseline)

    def offer(self, idea, climb=True):
        self.trials += 1
        best, holder = self.keeps[-1:], sorted(self.keeps, key=lambda rival: rival.verdict.score)[:1]
        contest = Contest(self.trials, idea, idea.size, GOAL, self.settings, *(best + holder or [None] * 2), self.noise)
        verdict = judge(contest)
        self.noise = self.noise.after(verdict.scores, verdict.status == "keep" and climb)
        if verdict.status == "keep" and climb:
            self.keeps.append(Rival(self.trials, verdict, lambda: idea))
        return verdict


def plain_score(bench, columns, seed):
    """One cross-validation of the columns as they come: what a rule of strict improvement compares."""
    rows, model = bench.train, bench.evaluator.model
    features = np.column_stack(list(columns.values()))[: len(rows)]
    folds, errors = assign_folds(rows.group, rows.target, 3, seed), []
    for fold in range(3):
        fitted = model.fit(features[folds != fold], rows.target[folds != fold], seed)
        errors.append(np.abs(model.predict(fitted, features[folds == fold]) - rows.target[folds == fold]))
    return np.concatenate(errors).mean()


def random_columns(rng, rows, count, name="random"):
    return {f"{name} {k}": rng.normal(size=rows) for k in range(count)}


def empty_ideas(real, seeded, rng):
    """Ten ideas that know nothing more than `real | seeded`, in which `seeded` is random columns."""
    base, rows = real | seeded, len(next(iter(real.values())))

    def some(count):
        return [str(name) for name in rng.choice(list(base), count, replace=False)]

    yield "reshuffled", {name: base[name] for name in some(len(base))}
    yield "duplicated", base | {f"copy {name}": base[name] for name in some(20)}
    yield "monotone copies", base | {f"log {n}": np.log1p(base[n] - base[n].min()) for n in some(10)}
    yield "monotone copies", base | {f"cube {name}": -(base[name] ** 3) for name in some(10)}
    for count in (1, 3, 10):
        yield "random columns", base | random_columns(rng, rows, count, "more")
    for _ in range(3):
        yield "reseeded", real | random_columns(rng, rows, len(seeded))


def false_keeps(data, incumbents):
    print("Ideas with no information      tried  fitted  kept  kept by strict improvement")
    for name in materials.SETS:
        counts = {}
        with materials.workspace(data, name) as root:
            bench = materials.Bench(root)
            real = blocks.magpie(bench.compositions, stats=STATS)
            for seed in range(incumbents):
                rng = np.random.default_rng(seed)
                seeded = random_columns(rng, len(bench.compositions), 2)
                ladder, to_beat = Ladder(bench.candidate(real | seeded), seed), plain_score(bench, real | seeded, seed)
                for kind, columns in empty_ideas(real, seeded, rng):
                    verdict = ladder.offer(bench.candidate(columns), climb=False)
                    counts.setdefault(kind, Counter()).update(
                        tried=1,
                        fitted=int(verdict.ground != "same"),
                        kept=int(verdict.status == "keep"),
                        strict=int(plain_score(bench, columns, seed) < to_beat),
                    )
        for kind, c in (counts | {"all": sum(counts.values(), Counter())}).items():
            print(f"  {name:<8}{kind:<20}{c['tried']:>6}{c['fitted']:>8}{c['kept']:>6}{c['strict']:>6}", flush=True)


def real_descriptors(bench, rng, wanted):
    """Endless pairs of a few random statistics, and the same with two more that are worth about `wanted`."""
    compositions = bench.compositions

    def statistic():
        stat = str(rng.choice(["mean", "minimum", "maximum", "std"]))
        return blocks.statistics(compositions, [str(rng.choice(elements.property_names()))], [stat])

    while True:
        base = blocks.stoichiometry(compositions)
        for _ in range(8):
            base |= statistic()
        baseline = bench.candidate(base)
        for _ in range(8):
            idea = bench.candidate(base | statistic() | statistic())
            if (
                abs(mean_gain(idea, baseline, 1) - wanted) < 0.015
                and abs(mean_gain(idea, baseline, 5) - wanted) < 0.005
            ):
                yield from [(baseline, idea)] * 3  # they are dear to find, so each is judged in three runs


def noisy_views(bench, rng, wanted):
    """The harder case: a column with a noisy view of the target, which helps some rows and misleads others."""
    base, target = blocks.magpie(bench.compositions, stats=STATS), (bench.train + bench.held_out).target
    baseline = bench.candidate(base)

    def informed(noise):
        return bench.candidate(base | {"view": target + noise * target.std() * rng.normal(size=len(target))})

    low, high = 0.5, 2.5
    for _ in range(6):
        noise = (low * high) ** 0.5
        worth = fmean(mean_gain(informed(noise), baseline, 1, 10**6 + seed) for seed in range(8))
        low, high = (noise, high) if worth > wanted else (low, noise)
    while True:
        yield baseline, informed((low * high) ** 0.5)


def mean_gain(idea, baseline, repeats, first=10**6):
    return fmean(1 - idea.measure(s).score / baseline.measure(s).score for s in range(first, first + repeats))


def power(data, tries, wanted=0.03):
    """Ideas are chosen on some seeds and judged on others, and their mean gain is measured on yet others."""
    print("A real gain                    mean gain  kept")
    for name, source in product(("gaps", "curie"), (real_descriptors, noisy_views)):
        with materials.workspace(data, name) as root:
            pairs = list(islice(source(materials.Bench(root), np.random.default_rng(0), wanted), tries))
            kept = sum(Ladder(old, seed).offer(new).status == "keep" for seed, (old, new) in enumerate(pairs))
            true = fmean(mean_gain(new, old, 1, 2 * 10**6 + seed) for seed, (old, new) in enumerate(pairs))
            print(f"  {name:<8}{source.__name__:<22}{true:>8.1%}  {kept} of {tries}", flush=True)


def overstatement(data, runs, ideas=50, rows=800):
    """Each idea adds one statistic of one element property, picked at random. Most are worth nothing."""
    results = {"hillstep": [], "strict improvement": []}
    with materials.workspace(data, "gaps") as root:
        bench = materials.Bench(root)
        pool, shown = bench.train, bench.evaluator.exploration
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            order = rng.permutation(len(pool))
            order = order[np.argsort(mix(pool.group[order], seed + 1), kind="stable")]  # a family stays together
            known, fresh = np.split(order, [rows])
            bench.train, bench.held_out = pool[known], bench.evaluator.validation[::4]
            bench.evaluator.train, bench.evaluator.exploration = bench.train, shown[known]
            everything = bench.train + bench.held_out + pool[fresh]
            compositions = Compositions(everything.numbers, everything.amounts)
            base = ours = theirs = blocks.statistics(
                compositions, ["Electronegativity", "NValence", "MeltingT", "Column"]
            )
            ladder, first = Ladder(bench.candidate(base), seed), plain_score(bench, base, seed)
            to_beat, strict_keeps = first, 0
            for _ in range(ideas):
                stat = rng.choice(["mean", "minimum", "maximum", "std"])
                added = blocks.statistics(compositions, [str(rng.choice(elements.property_names()))], [str(stat)])
                if ladder.offer(bench.candidate(ours | added)).status == "keep":
                    ours = ours | added
                if (score := plain_score(bench, theirs | added, seed)) < to_beat:
                    theirs, to_beat, strict_keeps = theirs | added, score, strict_keeps + 1

            def new_error(columns, fresh=fresh, bench=bench):
                features, model = np.column_stack(list(columns.values())), bench.evaluator.model
                fits = (model.fit(features[:rows], bench.train.target, each) for each in range(5))
                new = features[-len(fresh) :]
                return fmean(np.abs(model.predict(fit, new) - pool.target[fresh]).mean() for fit in fits)

            claimed = 1 - ladder.keeps[-1].verdict.score / ladder.keeps[0].verdict.score
            results["hillstep"].append((len(ladder.keeps) - 1, claimed, 1 - new_error(ours) / new_error(base)))
            results["strict improvement"].append(
                (strict_keeps, 1 - to_beat / first, 1 - new_error(theirs) / new_error(base))
            )
    print(f"{runs} runs of {ideas} ideas     keeps  CV gain  gain on new rows  overstated by")
    for rule, outcomes in results.items():
        keeps, claimed, real = np.mean(outcomes, axis=0)
        error = stdev(claim - truth for _, claim, truth in outcomes) / runs**0.5
        print(f"  {rule:<22}{keeps:>5.1f}{claimed:>9.1%}{real:>18.1%}{claimed - real:>10.1%} ± {error:.1%}", flush=True)


def series(runs, ideas=10):
    """The errors follow AR(1) with ρ = 0.95. An idea adds a random walk, or else the second real input."""
    print("Autocorrelated series   rows  random walks kept  the real input kept")
    for rows in (300, 1000):
        walks = real = 0
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            x, z, shocks = rng.normal(size=(3, rows))
            errors = lfilter([(1 - 0.95**2) ** 0.5], [1, -0.95], shocks)
            table = pd.DataFrame({"day": np.arange(rows), "x": x, "y": 2 * x + z + errors})
            with tempfile.TemporaryDirectory() as folder:
                whole_runs.begin(Path(folder), "tabular", table, target_column="y", time_column="day")
                bench = materials.Bench(Path(folder))
                days = (bench.train + bench.held_out).time.astype(int)
                ladder = Ladder(bench.candidate({"x": x[days]}), seed)

                def kept(column, ladder=ladder, bench=bench, x=x, days=days):
                    return ladder.offer(bench.candidate({"x": x[days], "new": column[days]}), False).status == "keep"

                walks += sum(kept(rng.normal(size=rows).cumsum()) for _ in range(ideas))
                real += kept(z)
        print(f"{rows:>28}{f'{walks} of {runs * ideas}':>19}{f'{real} of {runs}':>21}", flush=True)


class Noisy:
    """A scorer whose true score is 1000 less its gain. `noise` draws what a seed adds to that."""

    size = 100

    def __init__(self, noise, gain=0.0):
        self.noise, self.gain = noise, gain

    def measure(self, seed):
        return Measurement(1000 - self.gain + self.noise())

    def audit(self):
        return None


def scalars(runs, earlier=20):
    rng = random.Random(0)
    print("Gain in deviations   kept: first  after empty ideas  after an exact baseline   runs  score flattered by")
    for gain in (0, 1, 2, 3, 4, 5):
        first, later, exact = [], [], []
        for seed in range(runs):
            idea, ladder = Noisy(rng.gauss, gain), Ladder(Noisy(rng.gauss), seed)
            first.append(Ladder(Noisy(rng.gauss), seed).offer(idea))
            exact.append(Ladder(Noisy(float), seed).offer(idea))
            for _ in range(earlier):
                ladder.offer(Noisy(rng.gauss))
            later.append(ladder.offer(idea))
        shares = "".join(f"{fmean(v.status == 'keep' for v in each):>19.1%}" for each in (first, later, exact))
        luck = [1000 - gain - verdict.score for verdict in first + later + exact if verdict.status == "keep"]
        cost = fmean(len(verdict.scores) for verdict in later)
        bias = f"{fmean(luck):.2f} ± {stdev(luck) / len(luck) ** 0.5:.2f}"
        print(f"  {gain:<12}{shares}{cost:>12.1f}{bias:>20}", flush=True)
    print(f"  0, under strict improvement {fmean(rng.gauss() < rng.gauss() for _ in range(runs)):.1%}")


def noise_only(runs, ideas=20):
    """Ideas that change nothing but the noise. Each has the baseline's true score."""
    rng = random.Random(0)
    noises = {
        "Gaussian": rng.gauss,
        "Gaussian, 3 times as wide": lambda: 3 * rng.gauss(),
        "Gaussian, of any width": None,
        "rounded to whole numbers": lambda: round(rng.gauss(0, 0.7)),
        "a coin toss": lambda: rng.choice((-1, 1)),
        "a coin toss, with jitter": lambda: rng.choice((-10, 10)) + rng.gauss(),
        "skewed (exponential)": lambda: rng.expovariate(1) - 1,
    }
    baselines = {"deterministic": float, "Gaussian": rng.gauss}
    print(f"Baseline       Noise of the ideas          kept: first idea  of {ideas} in a row  runs with a keep")
    for (name, baseline), (kind, noise) in product(baselines.items(), noises.items()):
        kept = np.zeros((runs, ideas), bool)
        for seed in range(runs):
            ladder = Ladder(Noisy(baseline), seed)
            for place in range(ideas):
                idea = Noisy(noise or partial(rng.gauss, 0, 10 ** rng.uniform(-1, 1)))
                kept[seed, place] = ladder.offer(idea).status == "keep"
        shares = kept[:, 0].mean(), kept.mean(), kept.any(axis=1).mean()
        print(f"  {name:<15}{kind:<26}{''.join(f'{share:>16.1%}' for share in shares)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve(), help="a folder with materials/ and tabular/")
    parser.add_argument("--results", type=Path, default=Path("calibration.jsonl"), help="where whole runs are saved")
    parts = {
        "noise": lambda: false_keeps(args.data / "materials", incumbents=8),
        "power": lambda: power(args.data / "materials", tries=30),
        "overstatement": lambda: overstatement(args.data / "materials", runs=6),
        "series": lambda: series(runs=20),
        "shuffled": lambda: whole_runs.shuffled(args.data, args.results, runs={200: 10, 2000: 1}),
        "papers": lambda: whole_runs.papers(args.data, args.results, draws=10),
        "scalars": lambda: scalars(runs=2000),
        "noise-only": lambda: noise_only(runs=1000),
    }
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    args = parser.parse_args()
    for part in args.only:
        parts[part]()
