"""The folder that `fit` writes, grids of such folders, and tables over many of them."""

from rhythmseg.runs.folder import BEST, CONFIG, FACTS, METRICS, MODEL, REPORT, RESUME, Run, file_hash, model_file

__all__ = ["BEST", "CONFIG", "FACTS", "METRICS", "MODEL", "REPORT", "RESUME", "Run", "file_hash", "model_file"]
