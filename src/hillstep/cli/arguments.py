"""Every command, with its arguments."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hillstep.errors import suggest

_OVERRIDE = re.compile(r"\+{0,2}[A-Za-z_][\w.]*=|~[A-Za-z_][\w.]*(=|$)")


@dataclass(frozen=True)
class Command:
    module: str  # in hillstep.cli, where a function of the command's name handles it
    summary: str
    options: tuple[str, ...] = ()
    word: str = ""  # its positional argument, in brackets if it may be left out, with dots if it may be repeated


COMMANDS = {
    "run": Command(
        "research",
        "Try ideas until STOP, then write the report. Resumes an interrupted run.",
        ("test", "reopen", "after_test", "accept_upgrade"),
    ),
    "train": Command(
        "research",
        "One iteration on the idea as it stands. The first is the baseline.",
        ("message", "check", "again", "after_test", "accept_upgrade"),
    ),
    "prune": Command(
        "pruning",
        "Try, as one iteration, a smaller set of the best idea's features that is no worse.",
        ("after_test", "accept_upgrade"),
    ),
    "status": Command("views", "Where the run stands, and why. The last line is CONTINUE or STOP.", ("quiet",)),
    "brief": Command("views", "All that a fresh researcher needs for the next idea."),
    "show": Command("views", "One trial: its verdict, hypothesis and change.", word="[TRIAL]"),
    "restore": Command("setup", "Put a trial's files back, to build on them.", word="TRIAL"),
    "test": Command(
        "results", "Score the held-out test split, once.", ("output", "reopen", "accept_upgrade"), "[TRIAL]"
    ),
    "predict": Command(
        "predicting",
        "Predict a file's rows, or formulas, with an interval and a flag for the unfamiliar.",
        ("trial", "output"),
        "FILE|FORMULA...",
    ),
    "plot": Command("results", "Draw the run's progress and lineage.", ("output",)),
    "report": Command("results", "Write the report, as Markdown and HTML."),
    "sample": Command(
        "results", "Have the best GPT continue a text.", ("trial", "tokens", "temperature", "seed"), "[PROMPT]"
    ),
    "publish": Command(
        "publishing", "Leave the kept changes on a clean branch, with a description.", ("push", "remote", "branch")
    ),
    "export": Command(
        "publishing",
        "Write the best idea, its features and model, and the experiment log to a folder. --json prints the log.",
        ("folder", "format"),
        "[TRIAL]",
    ),
    "calibrate": Command("calibration", "Repeat the best idea, to measure the noise in its score.", ("repeats",)),
    "new": Command("setup", "Start another run.", ("source",), "[NAME]"),
    "prepare": Command("setup", "Check and cache the data."),
    "init": Command("setup", "Make a workspace. It overwrites nothing.", word="[DIR]"),
}


def _option(*flags: str, **settings: Any) -> tuple[tuple[str, ...], dict[str, Any]]:
    return flags, settings if "metavar" in settings else {"action": "store_true"} | settings


_OPTIONS = {
    "json": _option("--json", help="print one JSON object"),
    "message": _option("-m", "--message", metavar="WHY", help="write this one-line hypothesis into idea.md"),
    "check": _option("--check", help="only smoke-test the idea; nothing is recorded"),
    "again": _option("--again", help="retry an idea that crashed through no fault of its own"),
    "after_test": _option("--after-test", help="go on although the test split has been opened; the report says so"),
    "accept_upgrade": _option("--accept-upgrade", help="go on under changed hillstep code; the report says so"),
    "test": _option(
        "--test",
        action=argparse.BooleanOptionalAction,
        help="open the test split at the end, or leave it shut. By default it is opened on the demo data alone",
    ),
    "reopen": _option("--reopen", help="open the test split a further time; the report says so"),
    "quiet": _option("-q", "--quiet", help="print only CONTINUE or STOP"),
    "output": _option("-o", "--output", metavar="FILE", type=Path, help="write to this file"),
    "source": _option("--from", metavar="RUN", help="begin from that run's best idea"),
    "trial": _option("--trial", metavar="TRIAL", help="a trial other than the best"),
    "tokens": _option("--tokens", metavar="N", type=int, default=200, help="how many to write (200)"),
    "temperature": _option("--temperature", metavar="T", type=float, default=0.8, help="0 is the likeliest text (0.8)"),
    "seed": _option("--seed", metavar="N", type=int, default=0, help="another seed gives another text"),
    "push": _option("--push", help="push the branch, and open a pull request if the gain is large enough"),
    "remote": _option("--remote", metavar="NAME", default="origin", help="where --push goes (origin)"),
    "branch": _option("--branch", metavar="NAME", help="the branch to write (hillstep-kept/RUN)"),
    "folder": _option("-o", "--output", metavar="DIR", type=Path, help="write to this new or empty folder"),
    "format": _option(
        "--format", metavar="KIND", choices=("csv", "parquet"), default="csv", help="of the features: csv or parquet"
    ),
    "repeats": _option("--repeats", metavar="N", type=int, default=5, help="how many times to score it (5)"),
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    if not argv or argv[0] not in COMMANDS:
        _overview(argv)
    name, command = argv[0], COMMANDS[argv[0]]
    parser = argparse.ArgumentParser(f"hillstep {name}", description=command.summary, allow_abbrev=False)
    parser.add_argument(
        "words",
        nargs="*",
        metavar=f"{command.word.strip('[]')} KEY=VALUE".strip(),
        help=("TRIAL is a number, title or commit. " if "TRIAL" in command.word else "")
        + "KEY=VALUE overrides a setting, as in model=ridge or autoresearch.max_iterations=20",
    )
    for option in (*command.options, "json"):
        flags, settings = _OPTIONS[option]
        parser.add_argument(*flags, dest=option, **settings)
    args = parser.parse_intermixed_args(argv[1:])
    args.overrides = [word for word in args.words if _OVERRIDE.match(word)]
    words = [word for word in args.words if not _OVERRIDE.match(word)]
    if len(words) > bool(command.word) and not command.word.endswith("..."):
        parser.error(f"unexpected '{words[-1]}'. Write a setting as KEY=VALUE, and put quotes around text with spaces")
    if command.word[:1].isalpha() and not words:
        parser.error(f"name a {command.word.rstrip('.').replace('|', ' or a ')}")
    args.command, args.handler = name, f"hillstep.cli.{command.module}:{name}"
    args.word, args.words = words[0] if words else None, words
    return args


def _overview(argv: Sequence[str]) -> None:
    from importlib.metadata import version

    parser = argparse.ArgumentParser(
        "hillstep",
        usage="hillstep COMMAND [KEY=VALUE ...] [--json]",
        description="\n".join(f"  {name:<11}{command.summary}" for name, command in COMMANDS.items()),
        epilog="`hillstep COMMAND --help` lists a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hillstep {version('hillstep')}")
    parser.parse_known_args(argv[:1] or ["--help"])
    parser.error(f"there is no command '{argv[0]}'. {suggest(argv[0], COMMANDS)}")
