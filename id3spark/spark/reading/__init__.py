"""Opening a table on Spark."""
