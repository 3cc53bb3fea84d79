"""The `id3spark` command."""
