"""One self-contained HTML page for a report or a fit."""

from robust_ext.report.page import write_report

__all__ = ["write_report"]
