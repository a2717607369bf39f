"""In place of review/learning.py, for tests of how jobs are run."""

import time

from rhythmseg.errors import InputError


def search(root, labels, progress, kind):
    if not labels:
        raise InputError("there is no example.")
    rows = f"file,start,end,label,confidence\na.wav,0,1,{labels[0]},0.99\na.wav,1.5,2,{labels[0]},0.6\n"
    (root / ".rhythmseg-review/proposals.csv").write_text(rows)


def train(root, progress, model, kind):
    progress(0.1, "Step 1")
    time.sleep(60)
