"""Rendering bleed-free ensembles: notes, a performance of them, an instrument's sound, and a room."""
