"""`spark-submit jobs/score.py FLAGS` is `id3spark score FLAGS`."""

import sys

from id3spark.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "score")
    sys.exit(main())
