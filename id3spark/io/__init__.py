"""Reading tables, writing results safely, and the model format."""
