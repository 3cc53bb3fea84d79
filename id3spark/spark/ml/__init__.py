"""The pyspark.ml estimators, model and evaluator."""
