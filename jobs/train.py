"""`spark-submit jobs/train.py FLAGS` is `id3spark train FLAGS`."""

import sys

from id3spark.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "train")
    sys.exit(main())
