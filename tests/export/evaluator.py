"""Runs pypmml in a process of its own, since its JVM gateway would be in the way of Spark's.

Standard input is a JSON list of `[document, rows]`; the file named gets each row's outputs.
"""

import json
import sys
from pathlib import Path

from pypmml import Model

results = []
for document, rows in json.load(sys.stdin):
    model = Model.fromString(document)
    # pypmml reads JSON's null as 0 or false, so a missing value is left out.
    table = [{name: row[name] for name in row if row[name] is not None} for row in rows]
    results.append(json.loads(model.predict(json.dumps(table))))
Model.close()
Path(sys.argv[1]).write_text(json.dumps(results))
