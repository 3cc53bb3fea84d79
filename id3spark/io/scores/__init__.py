"""The files that a scoring job writes."""
