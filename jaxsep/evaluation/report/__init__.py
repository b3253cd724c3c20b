"""One HTML page that shows an evaluation, or compares several."""
