import itertools
import random
import runpy

PROPAGATION = """
def solve(variables, clauses, true=frozenset()):
    clauses = [[each for each in clause if -each not in true] for clause in clauses if true.isdisjoint(clause)]
    if not clauses:
        return true
    shortest = min(clauses, key=len)
    for literal in shortest:
        if model := solve(variables, clauses, true | {literal}):
            return model
        true |= {-literal}
    return None
"""


def with_solve(sat, solve):
    sat.write("solver.py", sat.read("solver.py").replace("def main():", f"{solve}\n\ndef main():"))


def test_a_guess_is_blocked_and_propagation_is_kept(example):
    sat = example("sat")
    # A stated noise keeps the machine's load out of the verdicts: both ideas save nine tenths of the CPU time.
    baseline = sat.json("train", "autoresearch.baseline_repeats=1", "autoresearch.noise=0.01")
    assert baseline["details"]["wrong"] == 0

    with_solve(sat, "def solve(variables, clauses):\n    return None\n")
    guess = sat.json("train", "-m", "Nothing is satisfiable")
    assert (guess["ground"], guess["guards"]["answers"]["value"]) == ("guard", 6)

    with_solve(sat, PROPAGATION)
    assert sat.json("train", "-m", "Branch on the shortest clause")["ground"] == "better"
    assert sat.json("test")["details"]["wrong"] == 0


def test_the_generators_and_the_check_agree_with_brute_force(example):
    bench = runpy.run_path(example("sat").root / "bench.py")
    bench["planted"].__globals__["VARIABLES"] = 9
    for family, index in itertools.product(("planted", "parity"), range(6)):
        variables, clauses, satisfiable = bench[family](random.Random(index), index)
        models = itertools.product(*((number, -number) for number in range(1, variables + 1)))
        right = [bench["is_right"](f"s SATISFIABLE\nv {' '.join(map(str, each))} 0", clauses, True) for each in models]
        assert any(right) == satisfiable and not all(right)
        both_ways = " ".join(map(str, range(-variables, variables + 1)))
        assert not bench["is_right"](f"s SATISFIABLE\nv {both_ways}", clauses, satisfiable)
