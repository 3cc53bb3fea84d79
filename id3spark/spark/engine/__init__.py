"""The learner's `Table` and `Dataset` on DataFrames."""
