"""The starting idea: a compound is a mixture of its elements. idea.md says why; change the two together.

`compositions` is a sequence of pymatgen Compositions, so plain Python works:

    {"oxygen": [c.get_atomic_fraction("O") for c in compositions]}

It also has vectorised helpers, which are far quicker:

    {"oxygen": compositions.fraction_of("O"), "heaviest": compositions.statistic("AtomicWeight", "maximum")}

`help(blocks)` lists the ready-made descriptor blocks, each with its physical reason and its source.

An idea may define the model too, as anything with `fit(X, y)` and `predict(X)`. `learner` is the run's own:

    def make_model(learner):
        return TransformedTargetRegressor(learner, func=np.log, inverse_func=np.exp)
"""

from hillstep.chemistry import blocks

PROPERTIES = [
    "Electronegativity",  # who takes the electrons
    "CovalentRadius",  # how the atoms pack
    "NValence",  # how many electrons there are to share
    "MeltingT",  # how strongly each element binds to itself
]


def featurize(compositions):
    """Named columns, with one finite number for each composition."""
    how_many = blocks.stoichiometry(compositions)
    which = blocks.statistics(compositions, properties=PROPERTIES, stats=["mean", "minimum", "maximum", "std"])
    return how_many | which
