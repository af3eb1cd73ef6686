"""Whole jobs that span the packages below: load, evaluate, demo."""
