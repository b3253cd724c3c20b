"""Scoring separations, and explaining the scores."""
