"""The flat tree, the model, thresholds, routing and probabilities."""
