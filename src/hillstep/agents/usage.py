"""What a tool's output says: its tokens and cost, and whether its service was out. Output is never trusted to parse."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hillstep.loop.events import Spending
from hillstep.text import one_line

_OUTAGE = re.compile(
    r"(?<!-)\brate.?limit(?!ing)|too many requests|(usage|session|weekly|daily) limit|hit your limit|overloaded"
    r"|quota.{0,30}(exceeded|exhausted)|(exceeded|exhausted|insufficient).{0,30}(quota|credit|capacity)"
    r"|resource.exhausted|credit balance|out of (tokens|credits)|service unavailable|internal server error"
    r"|(status|error|code|http)\W{1,5}(429|50[0234]|529)\b|connection (error|refused|reset)|unable to connect"
    r"|stream disconnected|fetch failed|ECONN(REFUSED|RESET)|ENOTFOUND",
    re.IGNORECASE,
)
_END = 4000  # characters in which a tool says why it ended
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def outage(output: str) -> str | None:
    """The words with which a failed turn blames a limit or the network, if it does."""
    end = _ESCAPE.sub("", output[-_END:])
    if not (matches := list(_OUTAGE.finditer(end))):
        return None
    if _OUTAGE.search(said := last_words(output)):
        return said
    start = max(end.rfind("\n", 0, matches[-1].start()) + 1, matches[-1].start() - 60)
    return one_line(end[start:].partition("\n")[0], 200)


def last_words(output: str) -> str:
    """A tool's closing message, out of its JSON if it has one."""
    end = _ESCAPE.sub("", output[-_END:]).strip()
    for event in reversed(list(_objects(end))):
        for path in ("result", "response", "error.message", "error.data.message", "item.text", "part.text"):
            if isinstance(message := _at(event, path), str):
                return one_line(message, 200)
    return one_line(end.rpartition("\n")[2], 200)


def _objects(output: str) -> Iterator[dict[str, Any]]:
    """The JSON objects that start a line, among whatever else was printed."""
    decoder = json.JSONDecoder()
    for start in re.finditer(r"^\{(?=\s*\")", output, flags=re.MULTILINE):
        line_end = output.find("\n", start.start())
        line = output[start.start() : line_end if line_end > 0 else None]
        try:
            yield decoder.raw_decode(output[start.start() :] if line.strip() == "{" else line)[0]
        except (ValueError, RecursionError):
            continue


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _sum(entries: Iterable[Any], paths: str) -> Any:
    values = [_at(entry, path) for entry in entries for path in paths.split()]
    amounts = [value for value in values if type(value) in (int, float) and 0 <= value < math.inf]
    return sum(amounts) if amounts else None


def _spending(entries: Iterable[Any], cost: str, tokens_in: str, tokens_out: str) -> Spending:
    entries = list(entries)
    return Spending(_sum(entries, cost), _sum(entries, tokens_in), _sum(entries, tokens_out))


def _claude(output: str) -> Spending:
    results = [event for event in _objects(output) if "total_cost_usd" in event][-1:]
    tokens_in = "usage.input_tokens usage.cache_creation_input_tokens usage.cache_read_input_tokens"
    return _spending(results, "total_cost_usd", tokens_in, "usage.output_tokens")


def _codex(output: str) -> Spending:
    turns = (event for event in _objects(output) if event.get("type") == "turn.completed")
    return _spending(turns, "", "usage.input_tokens", "usage.output_tokens")


def _gemini(output: str) -> Spending:
    stats = (_at(event, "stats.models") for event in _objects(output))
    models = (model for each in stats if isinstance(each, dict) for model in each.values())
    return _spending(models, "", "tokens.prompt", "tokens.candidates tokens.thoughts")


def _opencode(output: str) -> Spending:
    steps = (event.get("part") for event in _objects(output) if event.get("type") == "step_finish")
    tokens_in = "tokens.input tokens.cache.read tokens.cache.write"
    return _priced(_spending(steps, "cost", tokens_in, "tokens.output tokens.reasoning"))


def _gptme(output: str) -> Spending:
    messages = (event.get("metadata") for event in _objects(output))
    tokens_in = "usage.input_tokens usage.cache_read_tokens usage.cache_creation_tokens"
    return _priced(_spending(messages, "cost", tokens_in, "usage.output_tokens"))


def _aider(output: str) -> Spending:
    """It rounds its token counts, as in `Tokens: 2.4k sent, 95 received. Cost: $0.01 message, $0.03 session.`"""
    line = r"^Tokens: (\d+\.?\d*k?) sent,.*?(\d+\.?\d*k?) received\.(?:\s+Cost:\s+\$(\d+\.\d+)\s+message)?"

    def tokens(word: str) -> int:
        return round(float(word.removesuffix("k")) * (1000 if word.endswith("k") else 1))

    found = re.findall(line, output, flags=re.MULTILINE)
    messages = ({"in": tokens(sent), "out": tokens(got), "cost": cost and float(cost)} for sent, got, cost in found)
    return _spending(messages, "cost", "in", "out")


def _priced(spent: Spending) -> Spending:
    """For tools that report 0 for a model whose price they do not know."""
    return Spending(spent.cost or None, spent.input_tokens, spent.output_tokens)


READERS: dict[str, Callable[[str], Spending]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
    "aider": _aider,
    "gptme": _gptme,
}
WITHOUT_COST = ("codex", "gemini")
