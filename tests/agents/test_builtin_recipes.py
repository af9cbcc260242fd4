"""Reading ideas as columns, and writing them back."""

import random

import numpy as np
import pytest

from hillstep.chemistry import blocks
from hillstep.chemistry.compositions import Compositions
from hillstep.loop import idea
from hillstep.tasks.descriptors import Descriptors, recipes
from hillstep.tasks.descriptors.recipes import by_block, origins
from hillstep.tasks.supervised.search.recipe import Recipe

COMPOSITIONS = Compositions.from_formulas(["Fe2O3", "NaCl", "SmCo5", "Si", "BaTiO3"])


def featurize(code):
    namespace = {}
    exec(code, namespace)
    return namespace["featurize"](COMPOSITIONS)


def test_the_shipped_idea_is_read_as_blocks():
    files = idea.read(Descriptors.starter)
    assert recipes.read(files, 1) == Recipe(dict.fromkeys(featurize(files["idea.py"]), ""))


@pytest.mark.parametrize("seed", range(12))
def test_written_code_returns_just_the_chosen_columns_and_reads_back(seed):
    rng = random.Random(seed)
    groups = rng.sample(list(by_block(origins()).values()), rng.randint(1, 12))
    columns = {name for names in groups for name in rng.sample(names, min(len(names), rng.choice([1, 2, 7, 20, 150])))}
    code = recipes.code(Recipe(dict.fromkeys(columns, "")))
    assert featurize(code).keys() == columns
    assert recipes.read({"idea.py": code}, 2) == Recipe(dict.fromkeys(columns, ""))
    assert max(map(len, code.decode().splitlines())) <= recipes.WIDTH


def test_a_whole_block_is_one_plain_call():
    expected = blocks.magpie(COMPOSITIONS)
    code = recipes.code(Recipe(dict.fromkeys(expected, "")))
    assert b"features |= blocks.magpie(compositions)\n" in code
    np.testing.assert_equal(featurize(code), expected)


@pytest.mark.parametrize(
    "body",
    [
        "return blocks.statistics(compositions, {'MeltingT': {'Fe': 1, 'default': 0}})",
        "return {name: 2 * column for name, column in blocks.band_edges(compositions).items()}",
        "return blocks.band_edges(compositions) | {'band_gap': compositions.fraction_of('O')}",
        "a = blocks.band_edges(compositions); b = a; b |= blocks.stoichiometry(compositions); return a",
        "a = blocks.band_edges(compositions); del a['band_gap']; return a",
    ],
)
def test_code_that_does_more_than_call_blocks_is_kept_whole(body):
    code = f"from hillstep.chemistry import blocks\ndef featurize(compositions):\n    {body}\n".encode()
    assert recipes.read({"idea.py": code}, 7) == Recipe(module="trial_7", helpers={"trial_7.py": code})


def test_inherited_code_is_wrapped_once_and_takes_a_free_name():
    first = recipes.read({"idea.py": b"featurize = print", "trial_3.py": b"import idea"}, 3)
    assert first.helpers == {"trial_3_.py": b"featurize = print", "trial_3.py": b"import trial_3_ as idea"}
    second = first.changed({"band_gap": ""}, ['an "odd" näme\n'])
    assert recipes.read({**second.helpers, "idea.py": recipes.code(second)}, 4) == second
