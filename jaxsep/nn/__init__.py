"""Flax Linen layers. Features are always the last axis."""
