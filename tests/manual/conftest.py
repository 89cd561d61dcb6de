import numpy as np
import pandas as pd
import pytest

import streamcore as sc


@pytest.fixture(scope="session")
def example_files(tmp_path_factory):
    """A folder with small logs under the names that the manual uses."""
    folder, random = tmp_path_factory.mktemp("manual"), np.random.default_rng(0)
    shown = pd.DataFrame(sc.streams.click_log(4000))
    clicks = shown.drop(columns="sold_at").rename(columns={"sold": "click"})
    clicks = clicks.assign(zip=random.integers(99, size=4000), debug_x=1)
    clicks = clicks.assign(user_group=clicks.country, item_kind=clicks.device)
    prices = pd.DataFrame(random.random((3000, 2)), columns=["nswprice", "km"])
    tables = {
        **dict.fromkeys(("clicks.csv", "clicks.tsv", "clicks.tsv.gz"), clicks[:3000]),
        **dict.fromkeys(("day7.csv", "later.csv"), clicks[3000:]),
        **dict.fromkeys(("requests.csv", "requests/1.csv"), clicks[3000:].drop(columns="click")),
        "logs/1.parquet": clicks[:3000],
        "shown.csv": shown,
        "sales.csv": shown[["request_id", "sold_at"]].dropna().sort_values("sold_at"),
        "prices.csv": prices.assign(up=prices.nswprice > 0.5),
        "electricity.csv": prices.assign(**{"class": np.where(prices.km > 0.5, "UP", "DOWN")}),
        "trips.csv": prices.assign(minutes=60 * prices.km),
    }
    for name, table in tables.items():
        (path := folder / name).parent.mkdir(exist_ok=True)
        if ".parquet" in name:
            table.to_parquet(path)
        else:
            table.to_csv(path, sep="\t" if ".tsv" in name else ",", index=False)
    lines = (f"{2 * r.click - 1} |user {r.country} |ad {r.ad}\n" for r in clicks.itertuples())
    (folder / "train.vw").write_text("".join(lines))
    sc.replay(folder / "clicks.csv", label="click", bits=14, save=folder / "model.sc")
    return folder
