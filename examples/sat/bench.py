"""Times solver.py on formulas generated from a seed, and checks every answer: python3 bench.py SEED"""

import itertools
import random
import resource
import subprocess
import sys

VARIABLES = 27  # raise it, for a new run, once starting Python is most of the time
EACH = 4  # formulas of each family


def planted(rng, _):
    """Random 3-SAT at its hardest density, from clauses that a hidden assignment and its opposite both satisfy."""
    hidden = {rng.choice((variable, -variable)) for variable in range(1, VARIABLES + 1)}
    clauses = []
    while len(clauses) < 4.26 * VARIABLES:
        clause = [rng.choice((variable, -variable)) for variable in rng.sample(range(1, VARIABLES + 1), 3)]
        if 0 < len(hidden.intersection(clause)) < 3:
            clauses.append(clause)
    return VARIABLES, clauses, True


def parity(rng, index):
    """A variable for each edge of a connected cubic graph, and for each node the parity of its three edges.

    Every edge counts at two nodes, so there is a model exactly when the parities add up to an even number.
    """
    nodes = 2 * (VARIABLES // 6)
    edges = [(node, (node + 1) % nodes) for node in range(nodes)]
    ends = rng.sample(range(nodes), nodes)
    edges += zip(ends[::2], ends[1::2], strict=True)
    rng.shuffle(edges)
    parities = [rng.randrange(2) for _ in range(nodes - 1)]
    parities.append((sum(parities) + index) % 2)
    clauses = []
    for node, wanted in enumerate(parities):
        variables = [number for number, edge in enumerate(edges, start=1) if node in edge]
        for bits in itertools.product((0, 1), repeat=3):
            if sum(bits) % 2 != wanted:
                clauses.append([-variable if bit else variable for variable, bit in zip(variables, bits, strict=True)])
    return len(edges), clauses, index % 2 == 0


def is_right(answer, clauses, satisfiable):
    lines = answer.splitlines()
    if not satisfiable:
        return [line for line in lines if line.startswith("s ")] == ["s UNSATISFIABLE"]
    model = {int(word) for line in lines if line.startswith("v ") for word in line.split()[1:]} - {0}
    consistent = not any(-literal in model for literal in model)
    return "s SATISFIABLE" in lines and consistent and all(model.intersection(clause) for clause in clauses)


def spent():
    """CPU time, which other work on the machine disturbs far less than it does the clock."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(seed):
    rng, wrong, seconds = random.Random(seed), 0, {}
    for family in (planted, parity):
        before = spent()
        for index in range(EACH):
            variables, clauses, satisfiable = family(rng, index)
            dimacs = f"p cnf {variables} {len(clauses)}\n" + "".join(f"{' '.join(map(str, c))} 0\n" for c in clauses)
            # A child, so that the solver can neither patch this scorer nor print a score.
            solver = [sys.executable, "-I", "-S", "solver.py"]
            answer = subprocess.run(solver, input=dimacs, stdout=subprocess.PIPE, text=True, check=True).stdout
            wrong += not is_right(answer, clauses, satisfiable)
        seconds[family.__name__] = spent() - before
    for name, value in {"cpu_seconds": sum(seconds.values()), **seconds, "wrong": wrong}.items():
        print(f"{name}: {value:.4g}")


if __name__ == "__main__":
    main(sys.argv[1])
