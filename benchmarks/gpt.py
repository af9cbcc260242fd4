"""How fast the shipped GPT idea learns, through the same clock and scorer as any trial.

    python benchmarks/gpt.py quality DATA    val_bpb after 15 s on a GPU, memory, and the time outside the budget
    python benchmarks/gpt.py speed DATA      tokens per second at depth 8, width 512, SSSL and 2,048 tokens
    python benchmarks/gpt.py cpu DATA        30 s of the shipped idea against 120 s of the transformers GPT-2

DATA holds `novels/{train,validation}.parquet` and `folk_tales.parquet`. No test split is read.
The `cpu` comparison needs `uv sync --all-extras --group benchmarks`.
"""

import argparse
import tempfile
from dataclasses import asdict
from pathlib import Path

from hillstep.tasks import Bench
from hillstep.tasks.gpt import GPT
from hillstep.tasks.gpt.corpus import CorpusSettings
from hillstep.tasks.gpt.settings import GPTSettings

SHIPPED = GPT.starter / "idea.py"
REFERENCE = Path(__file__).with_name("gpt_reference.py")
PUBLISHED_SHAPE = {"DEPTH": 8, "WIDTH": 512, "WINDOWS": "SSSL", "LENGTH": 2048, "BATCH": 2**19, "DEVICE_BATCH": 2**17}
REFERENCE_SIZES = [
    {"DEPTH": 2, "WIDTH": 128, "RATE": 3e-3},
    {"DEPTH": 4, "WIDTH": 128, "RATE": 2e-3},
    {"DEPTH": 2, "WIDTH": 256, "RATE": 1.5e-3},
]


def trial(root: Path, corpus: CorpusSettings, settings: GPTSettings, idea: Path, knobs: dict, seed: int = 0) -> float:
    """Measures an idea with some of its knobs turned, prints one line and returns val_bpb."""
    autoresearch = {"metric": None, "trial_seconds": None, "memory_gb": None}
    task = GPT({"corpus": asdict(corpus), "gpt": asdict(settings), "autoresearch": autoresearch}, root)
    with tempfile.TemporaryDirectory(dir=root) as folder:
        bench = Bench(Path(folder, "idea"), Path(folder, "artifacts"), root / "idea.log")
        bench.idea.mkdir()
        turned = "".join(f"{name} = {value!r}\n" for name, value in knobs.items())
        (bench.idea / "idea.py").write_text(idea.read_text(encoding="utf-8") + turned, encoding="utf-8")
        result = task.load(bench).measure(seed)
    details = result.details
    print(
        f"{idea.stem} {knobs or ''} seed {seed}, {details['device']}: val_bpb {result.score:.4f} after "
        f"{details['training_seconds']} s, {details['total_tokens_M'] / details['training_seconds']:.3f} M tokens/s, "
        f"{details['peak_vram_mb'] / 1024:.1f} GB, {details['total_seconds'] - task.seconds:.1f} s outside the budget",
        flush=True,
    )
    return result.score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("which", choices=["quality", "speed", "cpu"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="for quality; the first one also compiles")
    parser.add_argument("--cache", type=Path, help="a folder that keeps tokens and kernels from one call to the next")
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    novels = CorpusSettings(
        train_file=str(data / "novels/train.parquet"), validation_file=str(data / "novels/validation.parquet")
    )

    with tempfile.TemporaryDirectory() as scratch:
        root = (arguments.cache or Path(scratch)).resolve()
        root.mkdir(exist_ok=True)
        if arguments.which == "quality":
            for seed in range(arguments.seeds):
                trial(root, novels, GPTSettings(15, device="cuda"), SHIPPED, {}, seed)
        elif arguments.which == "speed":
            trial(root, novels, GPTSettings(15, device="cuda"), SHIPPED, PUBLISHED_SHAPE)
        else:
            tales = CorpusSettings(file=str(data / "folk_tales.parquet"))
            ours = trial(root, tales, GPTSettings(30, device="cpu"), SHIPPED, {})
            best = min(trial(root, tales, GPTSettings(120, device="cpu"), REFERENCE, size) for size in REFERENCE_SIZES)
            print(f"shipped idea in 30 s: {ours:.4f}; best GPT-2 in 120 s: {best:.4f}; ratio {ours / best:.3f}")


if __name__ == "__main__":
    main()
