"""Write the tutorial's sample files into examples/. The customers are generated; none is real."""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parents[1] / "examples"
KNOWN, LABELED_EACH, NEW = 400, 6, 100


def customers(count: int, random: np.random.Generator) -> pd.DataFrame:
    """Those who leave joined later, visit less, call more, and tend to pay by the month."""
    left = random.random(count) < 0.35
    plans = np.where(left[:, None], [0.75, 0.95], [0.25, 0.65])
    days = random.normal(np.where(left, 900, 550), 220).round()
    return pd.DataFrame(
        {
            "customer_id": [f"C{number}" for number in 1000 + random.permutation(max(count, 9000))[:count]],
            "joined": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"),
            "plan": np.array(["monthly", "yearly", "family"])[
                (random.random((count, 1)) > plans).sum(axis=1)
            ],
            "region": random.choice(["north", "south", "east", "west"], count),
            "spend": [f"${value:.2f}" for value in random.lognormal(np.where(left, 3.2, 3.7), 0.35)],
            "visits": random.poisson(np.where(left, 5, 11)),
            "support_calls": random.poisson(np.where(left, 3, 1)),
            "rating": pd.Series(1 + random.binomial(4, np.where(left, 0.4, 0.75)), dtype="Int64").mask(
                random.random(count) < 0.1
            ),
            "left": np.where(left, "yes", "no"),
        }
    )


if __name__ == "__main__":
    random = np.random.default_rng(0)
    table = customers(KNOWN + NEW, random)
    known = table[:KNOWN].copy()
    labeled = known.groupby("left").sample(LABELED_EACH, random_state=random).index
    known["left"] = known.loc[labeled, "left"]
    known.to_csv(FOLDER / "customers.csv", index=False)
    table[KNOWN:].drop(columns="left").to_csv(FOLDER / "new_customers.csv", index=False)
