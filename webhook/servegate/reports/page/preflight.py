"""A preflight as one HTML page, with a plot for each series. It loads and runs nothing."""

from datetime import UTC, datetime
from importlib.resources import files

from servegate import __version__
from servegate.engine.details import Series
from servegate.reports.details import PLOT_HEIGHT, PLOT_WIDTH, plot_of
from servegate.reports.known_bugs import bug_sections
from servegate.reports.page import digest, listed_by_object, page_environment
from servegate.reports.text import summary_of
from servegate.results import Entry, Report


def html_page(report: Report) -> str:
    folder = files(__package__)
    style = "".join((folder / name).read_text("utf-8") for name in ("page.css", "preflight.css"))
    template = page_environment().get_template("preflight.html")
    subjects = listed_by_object(report)
    return template.render(
        report=report,
        subjects=[(about, sorted(found, key=Entry.severity_rank)) for about, found in subjects],
        bugs=bug_sections(report.entries),
        summary=summary_of(report),
        made=f"servegate {__version__}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        plot_of=lambda detail: plot_of(detail) if isinstance(detail, Series) else None,
        width=PLOT_WIDTH,
        height=PLOT_HEIGHT,
        style=style,
        policy=f"default-src 'none'; style-src {digest(style)}",
    )
