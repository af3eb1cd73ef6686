"""Hypotheses, knowledge sources, recognition graphs and their runner. Knows no vision."""
