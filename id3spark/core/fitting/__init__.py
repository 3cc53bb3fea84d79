"""From grown trees to a model: selection, pruning, forests, windowing and validation."""
