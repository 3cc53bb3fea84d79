"""File systems, and putting a result in place all or nothing."""
