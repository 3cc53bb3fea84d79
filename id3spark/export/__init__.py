"""A model as text, pictures, a report, SQL and PMML."""
