"""An audit as one HTML page that loads nothing, and can be read without its script."""

import base64
import hashlib
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files
from itertools import filterfalse

import jinja2
from markupsafe import Markup, escape

from servegate import __version__
from servegate.kube.throttle import describe_loss
from servegate.objects.wording import counted, one_line
from servegate.platform.status.progress import duration
from servegate.platform.status.traffic import Role, Target
from servegate.reports import overview
from servegate.reports.known_bugs import bug_sections, change_groups, is_grouped
from servegate.reports.traffic import Model
from servegate.results import REPORTED_ACTIONS, Entry, Report, Subject, title_of

# The height of a target's row, as in page.css.
_ROW = 26
_PIECES_PER_CHUNK = 2000


def page_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"plain": one_line, "prose": _prose, "counted": counted, "curve": _curve}
    environment.filters["duration"] = duration
    environment.globals["title_of"] = title_of
    return environment


def listed_by_object(report: Report) -> list[tuple[Subject, list[Entry]]]:
    """The objects with their findings, less those that are listed by known bug."""
    subjects = report.by_subject().items()
    listed = ((subject, [*filterfalse(is_grouped, found)]) for subject, found in subjects)
    return [(subject, found) for subject, found in listed if found]


def html_page(report: Report, models: list[Model]) -> Iterator[str]:
    """In chunks, since the page of a large cluster is tens of megabytes."""
    assert report.cluster
    style, script = (
        (files(__name__) / name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    findings = [entry.finding for entry in report.entries]
    subjects = listed_by_object(report)
    totals = overview.totals_by_namespace(report)
    stream = (
        page_environment()
        .get_template("page.html")
        .stream(
            report=report,
            cluster=report.cluster,
            actions=REPORTED_ACTIONS,
            subjects=sorted(subjects, key=lambda pair: overview.severity_rank(pair[1])),
            listed=sum(len(found) for _, found in subjects),
            totals=totals,
            overview=overview,
            backends=overview.backends_shown(
                report.cluster, {n for m in models for n in m.programs}
            ),
            namespaces=sorted({name for name, _ in totals} | {m.namespace for m in models}),
            rules=sorted({finding.rule for finding in findings}),
            categories=sorted({finding.category for finding in findings}),
            models=sorted(models, key=lambda model: (not _is_amiss(model), model[:3])),
            starved=sum(
                target.role is Role.STARVED for model in models for target in _targets(model)
            ),
            time_lost=describe_loss(report.cluster.seconds_lost),
            made=f"servegate {__version__}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            bugs=bug_sections(report.entries),
            changes=change_groups(report.cluster.upgrade) if report.cluster.upgrade else [],
            is_amiss=_is_amiss,
            row=_ROW,
            style=style,
            script=script,
            # Should some text ever escape its escaping, the browser still runs nothing but these.
            policy=f"default-src 'none'; style-src {digest(style)}; script-src {digest(script)}",
        )
    )
    stream.enable_buffering(_PIECES_PER_CHUNK)
    return stream


def _prose(sentence: str) -> Markup:
    """Escaped first, so that the only markup is ours: `quoted` words are set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(one_line(sentence)))))


def _targets(model: Model) -> Iterator[Target]:
    return (target for route in model.routes if route.read for target in route.targets)


def _is_amiss(model: Model) -> bool:
    return any(
        target.role is Role.STARVED or target.wanted is not None for target in _targets(model)
    )


def _curve(target: Target, index: int, count: int) -> dict[str, str]:
    """The attributes of a line from the requests to a target's row, as thick as its share."""
    start, end = count * _ROW // 2, index * _ROW + _ROW // 2
    share = max(0, min(target.percent, 100)) / 100
    width = 1.25 + share * (6 if target.role is Role.LIVE else 2)
    return {
        "class": target.role if target.percent or target.role is Role.STARVED else "idle",
        "d": f"M7 {start}C38 {start} 34 {end} 68 {end}",
        "stroke-width": f"{width:.1f}",
    }


def digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
