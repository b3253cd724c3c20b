"""Separating recordings of any length and format."""
