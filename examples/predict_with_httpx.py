"""Call the service with plain httpx: `python examples/predict_with_httpx.py [URL]`.

Start it first with `credband serve`.
"""

import sys

import httpx

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"

with httpx.Client(base_url=url, trust_env=False) as http:  # not through any HTTP_PROXY
    name = http.get("/models").raise_for_status().json()["models"][0]["name"]
    row = http.get(f"/models/{name}").raise_for_status().json()["example"]
    request = {"model": name, "rows": [row], "levels": [0.5, 0.95]}
    reply = http.post("/predict", json=request).raise_for_status().json()

prediction = reply["predictions"][0]
print(row)
print(f"{reply['target']}: {prediction['mean']:.4g} +/- {prediction['std']:.2g}")
for interval in prediction["intervals"]:
    print(f"{interval['level']:.0%} interval: {interval['lower']:.4g} to {interval['upper']:.4g}")
