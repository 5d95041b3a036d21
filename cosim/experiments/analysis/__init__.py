"""Analysing the results: intervals, verdicts on claims, and figures."""
