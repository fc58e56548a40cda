"""Takes the paths that most scripts take, for the imports and caches that they leave behind."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import dates, font_manager, mathtext

from .tables import plain_data

_CSV = "day,team,n,price\n2024-01-05,a,1,2.5\n2024-02-06,b,2,\n2024-02-07,a,3,4.0\n"
# Enough for the interpreter to specialise the bytecode, which each run would otherwise rewrite.
_ROUNDS = 4


def run() -> None:
    for _ in range(_ROUNDS):
        _use_arrays()
        frame = _use_frames()
    _draw(frame)
    _forget_the_drawing()


def _use_arrays() -> None:
    square = np.random.default_rng(0).normal(size=(3, 3))
    for result in (
        np.linalg.inv(square),
        np.percentile(square, 50),
        np.unique(square),
        square.std(),
    ):
        repr(result)


def _use_frames() -> pd.DataFrame:
    frame = pd.read_csv(io.StringIO(_CSV), parse_dates=["day"])
    teams = pd.DataFrame([{"team": "a", "size": 1, "on": "2024-01-01"}])
    for result in (
        pd.DataFrame({"a": [1, 2], "b": [0.5, 1.5], "c": ["x", "y"]}),
        frame[frame["n"] > 1].sort_values("price").fillna({"price": 0}).head(),
        frame.groupby("team").agg(total=("n", "sum"), mean=("price", "mean")).reset_index(),
        frame.pivot_table(index="team", columns=frame["day"].dt.month, values="n", aggfunc="sum"),
        pd.concat([frame.merge(teams, on="team", how="left"), frame], ignore_index=True),
        frame.set_index("day")["n"].resample("ME").sum().rolling(2).mean(),
        frame["team"].str.upper().value_counts(),
        pd.to_datetime(teams["on"]).dt.strftime("%d %b"),
        frame.describe(),
    ):
        repr(result), result.to_csv(), result.to_json(date_format="iso"), result.to_dict()
        plain_data(result.reset_index(drop=True))
    frame.info(buf=io.StringIO())
    return frame


def _draw(frame: pd.DataFrame) -> None:
    figure, (left, right) = plt.subplots(1, 2, figsize=(3, 2))
    frame.plot.bar(x="team", y="n", ax=left, title="a")
    right.plot(frame["day"], frame["n"])
    right.set_yscale("log")  # Its labels have matplotlib build its grammar for formulas.
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


def _forget_the_drawing() -> None:
    # A loaded font keeps its file open, which a snapshot cannot.
    mathtext.MathTextParser._parse_cached.cache_clear()
    font_manager._get_font.cache_clear()
    dates._epoch = None  # Once used, it could not be set.
