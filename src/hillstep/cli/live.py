"""Watching `hillstep run`: a line for each trial, and on a terminal two more that are redrawn as time passes."""

import os
import shutil
import threading
import time
from collections.abc import Iterable
from datetime import timedelta
from typing import TextIO

from hillstep.agents.driver import Doing, Progress, Setback
from hillstep.cli.printing import shown, table_row
from hillstep.loop import authors
from hillstep.loop.dispatch import Notice
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.text import number, one_line

_ERASE = "\r\x1b[J"
_NO_WRAP, _WRAP, _UP = "\x1b[?7l", "\x1b[?7h", "\x1b[A"


def watch(run: Run, progress: Iterable[Progress], out: TextIO, name_authors: bool) -> None:
    """Prints the run's progress until it ends."""
    live = out.isatty() and os.environ.get("TERM") != "dumb"
    began, side_by_side = time.monotonic(), run.launching.workers > 1
    doing, since = "starting", began
    lock, ended = threading.Lock(), threading.Event()

    def draw(line: str = "") -> None:
        if not live:
            print(line, end="", file=out, flush=True)
            return
        now, width = time.monotonic(), shutil.get_terminal_size().columns
        activity = doing if side_by_side else f"trial {len(run.state.trials) + 1}: {doing} ({_clock(now - since)})"
        lines = [activity, f"{_standing(run)} · {_clock(now - began)}"]
        footer = "\n".join(one_line(each, width) for each in lines)
        with lock:  # the cursor waits at the footer's start, so that whatever is printed next overwrites it
            out.write(f"{_ERASE}{line}{_NO_WRAP}{footer}{_WRAP}{_UP}\r")
            out.flush()

    def tick() -> None:
        while not ended.wait(1):
            draw()

    ticker = threading.Thread(target=tick, daemon=True)
    if live:
        ticker.start()
    try:
        for step in progress:
            if isinstance(step, Doing):
                doing, since = step.what, time.monotonic()
            draw(_line(step, name_authors, live))
    finally:
        if live:
            ended.set()
            ticker.join()
            print(_ERASE, end="", file=out, flush=True)


def _standing(run: Run) -> str:
    state, rules = run.state, run.config["autoresearch"]
    parts = [f"best {state.goal.score} {number(state.best.score)}" if state.best else "no baseline yet"]
    parts.append(f"patience {state.idle}" + (f"/{rules['patience']}" if rules["patience"] else ""))
    cap = f" of ${rules['max_cost']:,.2f}" if rules.get("max_cost") else ""
    return " · ".join([*parts, f"cost {authors.dollars(state.agents.values())}{cap}"])


def _line(step: Progress, name_authors: bool, live: bool) -> str:
    if isinstance(step, Trial):
        return table_row(step) + (f" [{one_line(step.idea.author)}]\n" if name_authors else "\n")
    if isinstance(step, Setback):
        log = f" ({shown(step.log)})" if step.log.exists() else ""
        return f"{'-':>5}  {step.turn.outcome:<7}  {one_line(f'{step.turn.agent}: {step.turn.reason}')}{log}\n"
    if isinstance(step, Notice):
        return f"{'-':>5}  trial {step.trial} {one_line(step.what)}\n"
    return f"{'-':>5}  {step.what}\n" if step.waiting and not live else ""


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
