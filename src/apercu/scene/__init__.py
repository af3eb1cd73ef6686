"""Schemas on a blackboard: whole scenes, from photos and from depth frames of tabletops."""
