"""The trainer: one step, one loop, for every model."""
