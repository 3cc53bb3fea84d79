"""From a raw table to blocks of codes: kinds, values, summaries, bins and encoding."""
