"""The file systems that only Spark can reach."""
