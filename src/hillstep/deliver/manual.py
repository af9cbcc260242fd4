"""The README of an exported folder."""

from hillstep.deliver.scored import Scored
from hillstep.text import number, one_line

_NEEDED = ("hillstep", "numpy", "scikit-learn")
_CHEMISTRY = ("pymatgen", "matminer")  # their tables of the elements set the features


def readme(scored: Scored, table: str) -> str:
    run, trial, form, versions = scored.run, scored.trial, scored.predictor.form, scored.versions
    needed = [name for name in (*_NEEDED, *(_CHEMISTRY if form.formulas else ())) if name in versions]
    rows = '["Fe2O3", "NaCl"]' if form.formulas and len(form.columns) == 1 else '"new.csv"'
    facts = {
        "run": run.name,
        "trial": f"{trial.number}, {trial.idea.title}",
        "problem": run.description,
        run.state.goal.score: number(trial.verdict.score),
        "inputs": ", ".join(form.columns),
        "features": len(scored.feature_names()),
        "final model": scored.model().final.description,
    }
    listing = "\n".join(f"    {name}: {one_line(str(value), 2000)}" for name, value in facts.items())  # never markup
    return f"""\
# A hillstep export

{listing}

## Use

It needs no workspace. It was made with Python {versions["python"]} and these versions, and `idea/idea.md` names
whatever else the idea imports:

    {" ".join(f"{name}=={versions[name]}" for name in needed)}

```python
import hillstep

exported = hillstep.load(".")  # this folder
exported.predict({rows})  # a DataFrame: the prediction, a 90% interval or set of classes, and a flag
```

The features alone, for a model of your own. `X` is a DataFrame with the inputs above:

```python
from sklearn.ensemble import ExtraTrees{"Classifier" if scored.study.schema.classes else "Regressor"} as Forest
from sklearn.pipeline import make_pipeline

pipeline = make_pipeline(exported.transformer(), Forest()).fit(X, y)
```

The transformer holds a copy of the idea, so a pickled pipeline no longer needs this folder. It runs the idea's code
unconfined, and `predict` opens a pickle: load only exports that you trust.

## Files

| File | |
|---|---|
| `idea/` | The idea's code, and in `idea.md` the reasons for it. |
| `{table}` | The training and validation rows with their targets and features. It has no test row. |
| `model/` | The final model, and the training and validation rows that it was fitted on. |
| `experiments.json` | Every trial of the run. |
"""
