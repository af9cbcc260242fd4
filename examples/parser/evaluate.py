"""Prints the share of a suite that duration.py passes, in all and by kind of case: python3 evaluate.py SUITE.tsv"""

import csv
import json
import math
import subprocess
import sys
from pathlib import Path
from statistics import fmean


def agrees(answer, expected):
    try:
        return answer == expected or math.isclose(float(answer), float(expected))
    except ValueError:
        return False


def main(suite):
    cases = list(csv.DictReader(suite.read_text("utf-8").splitlines(), delimiter="\t"))
    texts = "".join(f"{case['text']}\n" for case in cases)
    # A child that is given only the texts, so that the parser can neither patch this scorer nor print a score.
    parser = [sys.executable, "-I", "duration.py"]
    answers = subprocess.run(parser, input=texts, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    if len(answers) != len(cases):
        sys.exit(f"duration.py printed {len(answers)} lines for {len(cases)} texts.")
    passes = {}
    for case, answer in zip(cases, answers, strict=True):
        passes.setdefault(case["kind"], []).append(agrees(answer, case["seconds"]))
    rate = sum(map(sum, passes.values())) / len(cases)
    print(json.dumps({"pass_rate": rate, "parts": {kind: fmean(passed) for kind, passed in passes.items()}}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
