"""The report as one HTML page that needs no other file and no network."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from html import escape
from pathlib import Path, PurePosixPath

from hillstep.loop.run import Run
from hillstep.loop.state import State
from hillstep.report import checks, document, figure, pulse, results, trials, wording
from hillstep.report.evidence import Evidence
from hillstep.text import one_line

# Text from outside has been escaped by then, so only the report's own figures and tables can match.
_FIGURE = re.compile(r"<p>((?:<img [^>]*> ?)+)</p>\n<p>(.*)</p>")
_MINOR = ("Introduction", "Data and model")  # short, and each follows a section that has a link
_IMAGE = re.compile(r'<img src="([^"]*)" alt="([^"]*)"')


def render(
    run: Run, evidence: Evidence, sections: Mapping[str, str], figures: Mapping[str, str], built: float, live: bool
) -> str:
    """`sections` are Markdown. Only a `live` page looks out for a newer one."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["link", "autolink", "reference"])
    bodies = {heading: _dressed(parser.render(text), figures) for heading, text in sections.items()}
    if run.state.trials:
        bodies[document.TRIALS] = trials.html(run.state, evidence)
    anchors = {heading: _anchor(heading) for heading in bodies}
    links = "".join(
        f'<a href="#{anchor}">{heading}</a>' for heading, anchor in anchors.items() if heading not in _MINOR
    )
    main = "".join(f'<section id="{anchors[h]}">\n<h2>{h}</h2>\n{body}</section>\n' for h, body in bodies.items())

    code = _asset("place.js") + (_asset("follow.js") if live else "")
    digest = b64encode(hashlib.sha256(code.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; script-src 'sha256-{digest}'; style-src 'unsafe-inline'"
    policy += " 'self' file:" * live
    facts = {"built": f"{built:.3f}", "folder": pulse.FOLDER, "beat": pulse.BEAT, "stale": pulse.STALE} if live else {}
    data = "".join(f' data-{name}="{value}"' for name, value in facts.items())
    badge = ', while the run was going on <span id="live" hidden>Live</span>' * live
    units = evidence.units and f"<p><small>{escape(evidence.units)}</small></p>\n"
    title = escape(document.title(run))
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>{_asset('page.css')}</style>\n</head>\n<body>\n"
        f'<header id="top">\n<p class="built">hillstep · {wording.date(built)} UTC{badge}</p>\n<h1>{title}</h1>\n'
        f'<p class="lead">{escape(one_line(evidence.description, 400))}</p>\n'
        f"<dl>{''.join(_tile(*tile) for tile in _headline(run.state, evidence))}</dl>\n{units}</header>\n"
        f"<nav>{links}</nav>\n<main>\n{main}</main>\n<script{data}>{code}</script>\n</body>\n</html>\n"
    )


def _anchor(heading: str) -> str:
    return heading.lower().replace(" ", "-")


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _dressed(html: str, figures: Mapping[str, str]) -> str:
    """Figures go inline with their captions, and a wide table scrolls by itself."""

    def inline(found: re.Match[str]) -> str:
        drawn = "".join(_picture(figures[PurePosixPath(src).name], alt) for src, alt in _IMAGE.findall(found[1]))
        return f"<figure>{drawn}<figcaption>{found[2]}</figcaption></figure>"

    html = html.replace("<table>", '<div class="table"><table>').replace("</table>", "</table></div>")
    html = re.sub(r"<h3>([\w ]+)</h3>", lambda found: f'<h3 id="{_anchor(found[1])}">{found[1]}</h3>', html)
    for outcome in (checks.PASSED, checks.NOTE, checks.FAILED):
        html = html.replace(f"<td>{outcome}</td>", f'<td class="{outcome.lower()}">{outcome}</td>')
    return _FIGURE.sub(inline, html)


def _picture(svg: str, alt: str) -> str:
    wide = float(re.findall(r'width="([\d.]+)pt"', svg)[0]) > 400
    return f'<div class="{"wide" if wide else "half"}" role="img" aria-label="{alt}">{figure.themed(svg)}</div>'


def _headline(state: State, evidence: Evidence) -> Iterator[tuple[str, str, str]]:
    """A label, a figure and a remark for each tile, the most trustworthy score first."""
    goal, best, number = state.goal, state.best, evidence.number
    tested = results.estimates(state.tests[-1]) if state.tests else {}
    model = ", search model" * ("final" in tested)
    for name in ("final", "search"):
        if each := tested.get(name):
            interval = f"trial {state.tests[-1].trial}; 95% interval {wording.span(each.low, each.high)}"
            yield f"{goal.test}, {name} model", number(each.score), interval
    if each := tested.get("reference"):
        yield f"{goal.test}, no research", number(each.score), "the final model on the standard inputs"
    if state.tests and "search" not in tested:
        yield goal.test + model, number(state.tests[-1].score), f"trial {state.tests[-1].trial}, on the test split"
    if best:
        baseline = state.keeps[0]
        scores = [(goal.validation, best.verdict.validation, baseline.verdict.validation)]
        for label, ours, theirs in [*scores, (goal.score, best.score, baseline.score)]:
            if label and ours is not None:
                gain = "" if theirs is None else f"{wording.compared(goal, ours, theirs)} than the baseline"
                yield label + model, number(ours), "the baseline" if best is baseline else gain
    crashes = sum(trial.verdict.status == "crash" for trial in state.trials)
    yield "trials", f"{len(state.trials):,}", f"{len(state.keeps):,} kept, {crashes:,} crashed"


def _tile(label: str, value: str, remark: str) -> str:
    return f"<div><dt>{escape(one_line(label, 60))}</dt><dd><b>{value}</b>{escape(remark)}</dd></div>"
