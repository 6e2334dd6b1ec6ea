"""Ask every model at once, with DataFrames: `python examples/frames_with_async_client.py [URL]`.

Start the service first with `credband serve`. Each model gets its example row, whole and then with
one value missing, which widens the interval by as much as that value matters.
"""

import asyncio
import sys

import pandas as pd

import credband


async def without_each_value(client: credband.AsyncClient, name: str) -> pd.DataFrame:
    row = (await client.describe(name)).example
    cases = {"whole": row} | {f"no {column}": row | {column: None} for column in row}
    reply = await client.predict(pd.DataFrame.from_dict(cases, orient="index"), model=name)
    return reply.to_frame()[["mean", "lower_95", "upper_95", "warnings"]]


async def main(url: str) -> None:
    async with credband.AsyncClient(url) as client:
        names = [model.name for model in (await client.models()).models]
        frames = await asyncio.gather(*(without_each_value(client, name) for name in names))
    print(pd.concat(frames, keys=names).round(2).to_string())


asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"))
