"""Reads a formula in DIMACS on standard input, and prints a model or that there is none."""

import sys


def solve(variables, clauses, true=frozenset()):
    """A set of literals that satisfies every clause, or None."""
    if any(all(-literal in true for literal in clause) for clause in clauses):
        return None
    if len(true) == variables:
        return true
    variable = len(true) + 1
    return solve(variables, clauses, true | {variable}) or solve(variables, clauses, true | {-variable})


def main():
    header, *lines = (line.split() for line in sys.stdin if line.strip() and not line.startswith("c"))
    model = solve(int(header[2]), [[int(word) for word in line[:-1]] for line in lines])
    if model is None:
        print("s UNSATISFIABLE")
    else:
        print("s SATISFIABLE")
        print("v", *sorted(model, key=abs), 0)


if __name__ == "__main__":
    main()
