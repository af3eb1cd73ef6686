"""Poses, cameras, meshes, frames, rendering, symmetry and pose errors. Lengths are metres."""
