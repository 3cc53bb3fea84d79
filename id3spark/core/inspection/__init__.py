"""Questions about a table or a model: gains, evaluation, and what two models disagree on."""
