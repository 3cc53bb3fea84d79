"""Opening files of each format as a table."""
