"""Growing unpruned trees: counting, splitting, passes over the table, and sampling."""
