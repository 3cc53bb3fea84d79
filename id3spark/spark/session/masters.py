"""What a master's URL tells."""


def is_local(master: str) -> bool:
    """Whether tasks run in the driver's own JVM. Under `local-cluster[...]` they do not."""
    return master.partition("[")[0] == "local"
