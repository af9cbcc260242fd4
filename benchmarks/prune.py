"""`hillstep prune` on a descriptor of 400 features: how many are left, and what that does to the errors."""

import json
import subprocess
import sys
import time
from pathlib import Path

import materials
import numpy as np

# Code of one's own that returns a 2-D array, so that pruning has no names and no catalog to go by.
IDEA = """
import numpy as np

from hillstep.chemistry import blocks
from hillstep.chemistry.catalog import CATALOG

CHOSEN = {chosen}


def featurize(compositions):
    columns = {{}}
    for block in CATALOG:
        columns |= getattr(blocks, block.name)(compositions, **{{o.name: o.values for o in block.options}})
    return np.column_stack([columns[name] for name in CHOSEN])
"""
FEATURES = 400


def hillstep(root: Path, *arguments: str) -> tuple[float, dict]:
    started = time.perf_counter()
    command = [sys.executable, "-m", "hillstep", *arguments, "--json"]
    done = subprocess.run(command, cwd=root, capture_output=True, check=True)
    return time.perf_counter() - started, json.loads(done.stdout)


def wide_descriptor(bench: materials.Bench) -> list[str]:
    """Every block's default columns, filled up with the catalog's others, without constants or copies."""
    from hillstep.tasks.descriptors.search import make_pool
    from hillstep.tasks.supervised.scoring.columns import canonical

    pool = make_pool(bench.compositions, np.arange(len(bench.compositions)), clip=False)
    distinct = canonical(pool.values, by_rank=True).columns  # in an order that no label has a say in
    return sorted(pool.names[column] for column in sorted(distinct, key=lambda c: not pool.usual[c])[:FEATURES])


def main() -> None:
    parser = materials.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["curie", "demo"], choices=["curie", "demo"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1], help="values of autoresearch.seed")
    args = parser.parse_args()
    print(
        "set    seed  verdict  features    estimated gain    cv_mae               val_mae              search / trial"
    )
    for name in args.sets:
        for seed in args.seeds:
            with materials.workspace(args.data, "curie") as root:
                if name == "demo":
                    (root / "run_info.yaml").write_text("{}")
                chosen = wide_descriptor(materials.Bench(root))
                (root / "descriptors/idea.py").write_text(IDEA.format(chosen=chosen))
                _, before = hillstep(root, "train", "-m", "A wide descriptor", f"autoresearch.seed={seed}")
                seconds, after = hillstep(root, "prune")
            if after["trial"] is None:
                print(f"{name:<6} {seed:>4}  {after['reason']}")
                continue
            estimate = min(after["sizes"], key=lambda each: abs(each["columns"] - after["size"]))
            errors = (f"{before[key]:.5g} → {after[key] or float('nan'):.5g}" for key in ("score", "validation"))
            print(
                f"{name:<6} {seed:>4}  {after['status']:<7}  {before['size']} → {after['size']:<4}  "
                f"{estimate['gain']:+.2%} ± {estimate['uncertainty']:.2%}    {''.join(f'{e:<21}' for e in errors)}"
                f"{seconds / after['seconds'] - 1:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
