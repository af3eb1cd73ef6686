"""Classifying shapes by their parts: generalized cylinders, the Bayesian cascade and surface evidence."""
