"""Replay, sweeps and prediction on a Dask cluster. Only a distributed run imports this."""
