"""What iDisc stores: model.json, the accounting of rows and students, and the run record."""

VERSION = "0.3.0"
"""This release, which every record names."""
