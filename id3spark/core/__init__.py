"""The learner. It works on NumPy and Arrow arrays and never imports pyspark."""
