"""Pure functions on signals."""
