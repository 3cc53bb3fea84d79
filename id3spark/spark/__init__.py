"""Running the learner and its models on Spark."""
