"""Overlays, plots, recognition graphs and 3D views."""
