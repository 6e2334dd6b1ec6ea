"""Train and predict with no service: `python examples/train_with_library.py`.

The noise in this made-up table grows with x, and the error bars follow it.
"""

import numpy as np
import pandas as pd

import credband

rng = np.random.default_rng(0)
x = rng.uniform(0, 3, 600)
table = pd.DataFrame({"x": x, "y": np.sin(2 * x) + (0.05 + 0.15 * x) * rng.normal(size=len(x))})
known, new = table[:300], table[300:]

model = credband.train(known, target="y", method="vi", hidden=(16,), holdout=0)

print(model.predict([{"x": 0.2}, {"x": 1.5}, {"x": 2.8}]).to_frame(levels=[0.9]).round(2))
lower, upper = model.predict(new).interval(0.9)
print(f"90% intervals held {np.mean((lower <= new.y) & (new.y <= upper)):.0%} of new rows")
