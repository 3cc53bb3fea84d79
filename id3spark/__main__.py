"""`python -m id3spark` is the `id3spark` command."""

import sys

from id3spark.cli.main import main

sys.exit(main())
