"""Write a made-up table of payments, in which about one in a hundred is a fraud.

Large payments on the web are frauds most often, and then any payment from a new account.
"""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 60_000

random = np.random.default_rng(0)
table = pd.DataFrame(
    {
        "payment": [f"p{number}" for number in random.permutation(ROWS)],
        "day": np.datetime64("2026-01-01") + random.integers(365, size=ROWS),
        "channel": random.choice(["web", "shop", "phone", None], ROWS, p=[0.3, 0.6, 0.08, 0.02]),
        "merchant": [f"m{number}" for number in random.integers(400, size=ROWS)],
        "amount": random.lognormal(4, 1, ROWS).round(2),
        "account_days": random.integers(2000, size=ROWS),
    }
)
large_on_the_web = (table["channel"] == "web") & (table["amount"] > 300)
risk = np.select([large_on_the_web, table["account_days"] < 60], [0.3, 0.1], 0.003)
table["fraud"] = np.where(random.random(ROWS) < risk, "yes", "no")

Path("out").mkdir(exist_ok=True)
last_quarter = table["day"] >= "2026-10-01"
table[~last_quarter].to_csv("out/payments.csv", index=False)
table[last_quarter].to_csv("out/last-quarter.csv", index=False)
