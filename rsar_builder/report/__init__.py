"""One self-contained HTML page about a workspace or a release."""

from rsar_builder.report.page import Reported, report

__all__ = ["Reported", "report"]
