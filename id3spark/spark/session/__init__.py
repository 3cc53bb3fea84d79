"""Starting a session, and getting the package and large values to its executors."""
