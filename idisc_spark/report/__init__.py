"""Figures, the HTML page and its tables, from a saved model alone: nothing here needs Spark."""
