"""Reading CSV: its dialect, its header, and its rows."""
