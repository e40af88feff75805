"""Evaluate partitioned Parquet on a Dask cluster: python examples/dask_run.py"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

from hitmiss.distributed import evaluate_detection


def write_simulated_tables(folder, files=4, images=500):
    """One object per image, and a prediction that is a few pixels off."""
    random = np.random.default_rng(0)
    (folder / "truth").mkdir()
    (folder / "predictions").mkdir()
    for number in range(files):
        truth = pd.DataFrame(random.uniform(20, 200, (images, 4)), columns=["x", "y", "w", "h"])
        truth["image"] = number * images + np.arange(images)
        truth["label"] = random.choice(["cat", "dog"], images)
        found = truth.assign(x=truth.x + random.normal(0, 8, images), score=random.random(images))
        truth.to_parquet(folder / "truth" / f"part-{number}.parquet")
        found.to_parquet(folder / "predictions" / f"part-{number}.parquet")


if __name__ == "__main__":
    # For a running cluster on a trusted network: Client("tcp://ADDRESS:8786")
    with (
        tempfile.TemporaryDirectory() as name,
        LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        folder = Path(name)
        write_simulated_tables(folder)
        print(
            evaluate_detection(folder / "truth", folder / "predictions", client=client, score=0.5)
        )
