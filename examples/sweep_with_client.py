"""Sweep one feature past the training data: `python examples/sweep_with_client.py [URL]`.

Start the service first with `credband serve`. Watch the doubt about the mean grow, and the
warnings begin, where the data ends.
"""

import sys

import credband

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"

with credband.Client(url) as client:
    model = client.describe(client.models().models[0].name)
    feature = model.features[-1]
    step = (feature["max"] - feature["min"]) / 5
    values = [feature["min"] + step * i for i in range(10)]
    rows = [{**model.example, feature["name"]: value} for value in values]
    reply = client.predict(rows, model=model.name, levels=[0.9])

print(f"{reply.target} against {feature['name']}")
print(f"{'value':>10} {'mean':>10} {'lower_90':>10} {'upper_90':>10} {'model_std':>10}")
for value, prediction in zip(values, reply.predictions, strict=True):
    (interval,) = prediction.intervals
    numbers = (value, prediction.mean, interval.lower, interval.upper, prediction.model_std)
    print(*(f"{number:10.4g}" for number in numbers), *(w.code for w in prediction.warnings))
