"""Decision trees on PySpark: raw table in, readable tree out."""

__version__ = "0.1.0"
