"""Predict from a model file with joblib and NumPy alone: `cdf(path, row, y)`.

With docs/model-file.md, this is the specification of the format.
"""

import math
from datetime import UTC, datetime
from statistics import NormalDist

import joblib
import numpy as np

FUNCTIONS = [
    lambda u: u,
    np.arcsinh,
    lambda u: u == 0,
    lambda u: np.sin(2 * np.pi * u),
    lambda u: u % 1 < 2 / 7 - 1e-9,  # a weekend
    lambda u: 0,
]


def to_float(column, cell):
    if column["kind"] == "number":
        return cell
    if column["kind"] == "date":
        moment = datetime.fromisoformat(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if column["kind"] == "time":
        fields = zip(cell.lstrip("-").split(":"), (3600, 60, 1), strict=False)
        return sum(float(field) * unit for field, unit in fields) * (-1 if "-" in cell else 1)
    known = column["labels"] + column["pooled"]
    return known.index(cell) if cell in known else None


def encode(encoder, row):
    """NaN marks an input that each draw fills in its own way."""
    for at, function, origin, unit, mean, std, absent in encoder["inputs"]:
        column = encoder["columns"][int(at)]
        if (cell := row[column["name"]]) is None:
            yield absent
        elif (value := to_float(column, cell)) is None:
            yield -1 if function == 6 else np.nan
        elif function >= 6:  # a label's code, the exposure or the trials
            yield value
        else:
            value = min(value, len(column["labels"])) if column["labels"] else value
            u = FUNCTIONS[int(function)]((value - origin) / unit)
            yield np.clip((u - mean) / std, -1e4, 1e4)
    if batch := encoder.get("batch"):
        code = to_float(batch, row.get(batch["name"]))
        yield -1 if code is None else code


def network(widths, activation, x, draw):
    """The outputs, and the rest of the draw."""
    units = x[: widths[0]] if len(widths) > 1 else np.zeros(widths[0])
    for depth, fan_out in enumerate(widths[1:]):
        if depth:
            units = np.tanh(units) if activation == "tanh" else np.maximum(units, 0)
        layer, draw = np.split(draw, [(len(units) + 1) * fan_out])
        units = np.append(units, 1) @ layer.reshape(-1, fan_out)
    return units, draw


def network_components(model, part, given, draws):
    """Weights, locations and scales on the transformed scale, each draws x components.

    Then, for each draw, the part of the squared scale that is a new batch's.
    """
    layout, noise, spread = part["layout"], part["likelihood"], model["transform"]["spread"]
    given = given.copy()
    for at, mean, std, centre, scale in part.get("straightened", ()):
        own = np.sinh(given[int(at)] * std + mean)
        given[int(at)] = np.clip((own - centre) / scale, -1e4, 1e4)
    products = [given[i] * given[j] for i, j in part.get("products", ())]
    batch, given = given[-1], np.append(given[: layout["mean"][0] - len(products)], products)
    at, lower, upper, slope = part["gaps"].T
    depth = np.minimum(given[at.astype(int)] - lower, upper - given[at.astype(int)])
    doubt = np.linalg.norm((depth * slope)[depth > 0])
    doubt = min(doubt, 1) if model["transform"]["log"] else doubt
    at, lower, upper, slope = part["trends"].T
    trend = np.nansum((given[at.astype(int)] - given[at.astype(int)].clip(lower, upper)) * slope)
    trend = np.clip(trend, -1, 1) if model["transform"]["log"] else trend
    lines, offsets = [], []
    for d, draw in enumerate(draws):
        x = np.where(np.isnan(given), part["fills"][:, d % 128], given)
        outputs, rest = network(layout["mean"], layout["activation"], x, draw)
        log_precision, rest = network(layout["noise"], layout["activation"], x, rest)
        location, logit = np.split(outputs, [noise["components"]])
        weight = np.exp(logit) / np.exp(logit).sum() if len(logit) else np.ones(1)
        free, middle = noise["reach"] + weight * noise["ceiling"], location[weight.argmax()]
        location, widest = (
            location.clip(middle - free, middle + free),
            free.clip(0, noise["ceiling"]),
        )
        learned = np.minimum(noise["learned"] * np.exp(-log_precision), widest**2)
        between = 0.0
        if layout.get("batches") and batch >= 0:
            location = location + rest[int(batch)]
        elif layout.get("batches"):
            between = min(math.exp(-rest[-1]), noise["ceiling"] ** 2)
            learned = learned + between / (2 if noise["shape"] else 1)
        rank = len(draws) - 1 - d // 2 if d % 2 else d // 2
        score = NormalDist().inv_cdf((rank + 0.5) / len(draws))
        location = location + doubt * score + trend * abs(score)
        if model["transform"]["log"]:
            room = weight * math.log(10) / spread - spread * (noise["floor"] + learned)
            location = np.minimum(location, noise["highest"] + room)
        lines.append((weight / len(draws), location, np.sqrt(noise["floor"] + learned)))
        offsets.append(between)
    return np.array(lines).transpose(1, 0, 2), offsets


def covariance(parameters, n, u, v):
    """Between two sets of points. A point is n numbers, their n ranks, and the labels' codes."""
    width = u.shape[1] - n
    (a, b, c, d, _), p, q, e = np.split(parameters, [5, 5 + width, 5 + 2 * width])
    x, ranks, codes = np.split(np.abs(u[:, None] - v), [n, 2 * n], 2)
    s, product = np.sqrt(5 * np.dstack([x**2, 2 * (codes > 0)]) @ p), u[:, :n] @ v[:, :n].T
    smooth, rough = (1 + s + s * s / 3) * np.exp(-s), np.exp(-np.dstack([ranks, codes > 0]) @ q)
    return a * smooth + b * rough + 1 + c * product + d * product**2 + (codes == 0) @ e


def nearest(parameters, n, points, point):
    width = points.shape[1] - n
    (a, b, c, _, _), p, q, e = np.split(parameters, [5, 5 + width, 5 + 2 * width])
    x, ranks, codes = np.split(np.abs(points - point), [n, 2 * n], 1)
    s = np.sqrt(10 * p[n:])
    step = a * (1 - (1 + s + s * s / 3) * np.exp(-s)) + b * (1 - np.exp(-q[n:])) + e
    distance = x**2 @ (5 / 6 * a * p[:n] + c / 2) + ranks @ (b * q[:n]) + (codes > 0) @ step
    return np.argsort(distance, kind="stable")[:32]


def noise_factor(terms, parameters, point):
    u, kind = math.sqrt(12) * (point[terms[:, 0]] / 3 - 0.5), terms[:, 1]
    label = 2 * (point[terms[:, 0]] == kind)
    values = np.select([kind == -1, kind == -2], [u, math.sqrt(1.25) * (u * u - 1)], label)
    slopes = 0.2 / math.sqrt(len(terms) or 1) * np.sinh(parameters)
    return math.exp(np.clip(slopes @ values, -12, 12))


def process_components(model, process, given, draws, count):
    transform, terms = model["transform"], process["noise_terms"]
    new_batch = bool(model["encoder"]["batch"] and given[-1] < 0)
    logs, of_noise = np.split(draws.astype(float), [draws.shape[1] - len(terms)], 1)
    n, draws = len(process["knots"]), np.exp(logs)

    def locate(rows):
        ranks = [np.interp(x, *knots) for x, knots in zip(rows.T, process["knots"], strict=False)]
        return np.column_stack([rows[:, :n], *ranks, rows[:, n:]]).astype(float)

    points, given, lines = locate(process["rows"]), given[process["columns"]], []
    (weight, offset, scale), latent_draws = process["errors"].T, []
    for variant, fills in enumerate(process["fills"].T):
        point, draw = locate(np.where(np.isnan(given), fills, given)[None]), variant % len(draws)
        near = nearest(draws[0], n, points, point)
        noise = draws[draw, 4] * noise_factor(terms, of_noise[draw], point[0]) + process["floor"]
        k = covariance(draws[draw], n, points, point)[:, 0]
        matrix = covariance(draws[draw], n, points[near], points[near])
        solved = np.linalg.solve(matrix + np.diag(process["variances"][near]), k[near])
        mean, explained = solved @ process["targets"][near], solved @ k[near]
        if process["alpha"].size:
            mean = k @ process["alpha"][draw]
        if process["whitener"].size:
            line, column = np.tril_indices(len(k))
            explained = np.square(np.bincount(line, process["whitener"][draw] * k[column])).sum()
        latent = covariance(draws[draw], n, point, point)[0, 0] - explained
        if new_batch:
            latent, noise = latent - draws[draw, -1], noise + draws[draw, -1]
        latent = max(latent, 0) * process["shrink"] ** max(1 - latent, 0)
        stretch = math.exp(process["local"][near].mean()) if process["local"].size else 1
        stds = process["spread"] * stretch * np.sqrt([latent, noise])
        mean = process["centre"] + process["spread"] * mean
        if transform["log"]:
            spread = transform["spread"]
            stds = np.minimum(stds, [1.5 / spread, 3 / spread])
            highest = process["centre"] + process["spread"] * process["targets"].max()
            variance = stds @ stds * weight @ (offset**2 + scale**2)
            mean = min(mean, highest + math.log(10) / 2 / spread - spread * variance)
        lines.append((weight / 16, mean + np.hypot(*stds) * offset, np.hypot(*stds) * scale))
        latent_draws.append((mean, *stds, draws[draw, -1] * new_batch))
    if not model["target"]:
        return np.array(lines).transpose(1, 0, 2), None
    mean, doubt, scale, between = np.resize(latent_draws, (count, 4)).T
    scores = np.array([NormalDist().inv_cdf((d + 0.5) / count) for d in range(count // 2)])
    location = mean + doubt * np.append(scores, -scores) / np.sqrt(np.mean(scores**2))
    return (np.full(count, 1 / count), location, scale), between


def mixture_cdf(components, shape, value):
    weight, location, scale = components
    z = (value - location) / scale
    if shape == 0:
        return (weight * np.vectorize(NormalDist().cdf)(z)).sum()
    s = z / np.sqrt(4 + z * z)
    return (weight * (0.5 + s * (3 - s * s) / 4)).sum()


def parts(model, given):
    """Each part's weight, its components, their shape, and any new batch's variances."""
    for part in model["parts"]:
        share, stored = part["weight"], part["posterior"]
        draws, count = np.vstack(stored.get("draws", model["draws"])), round(512 * share)
        if part["family"] == "gp":
            components, between = process_components(model, stored, given, draws, count)
            yield share, components, 0, between
        elif share:
            draws = draws[np.arange(count) * len(draws) // count] if share < 1 else draws
            components, between = network_components(model, stored, given, draws)
            yield share, components, stored["likelihood"]["shape"], between


def with_tail(found, tail, given):
    chance, location, scale = tail["components"].T.copy()
    for setting, (component, added, reach) in zip(tail["settings"], tail["bumps"], strict=True):
        square = np.square(given[: len(setting)] - setting).sum()
        chance[int(component)] += added * np.nan_to_num(np.exp(-square / reach))
    chance /= max(chance.sum() / 0.45, 1)
    rest = [(share * (1 - chance.sum()), *part) for share, *part in found]
    return [*rest, (1.0, (chance, location, scale), 0)]


def calibrated(original, calibration):
    mean = square = 0.0
    for share, (weight, location, scale), shape in original:
        mean += share * (weight * location).sum()
        square += share * (weight * (location**2 + (2 if shape else 1) * scale**2)).sum()
    centre = calibration["shift"] + calibration["slope"] * mean
    tilt = calibration["slope_doubt"] * (mean - calibration["pivot"])
    added = math.hypot(calibration["scatter"], calibration["shift_doubt"], tilt)
    size = math.sqrt(square - mean**2 + added**2)
    weight, location, scale = calibration["errors"].T
    return [(1.0, (weight, centre + size * location, size * scale), 0)]


def latent(model, given):
    """Behind a link: each draw's location, its noise's variance, and that of a new batch."""
    each = [(*map(np.ravel, found[1:]), between) for _, found, _, between in parts(model, given)]
    location, scale, between = map(np.concatenate, zip(*each, strict=True))
    square = np.maximum(scale**2 - between, 4e-4 if "cuts" in model["target"] else 1e-8)
    if line := model["calibration"]:
        order = (np.outer([0.754878, 0.569840], range(len(scale))) % 1).argsort().argsort()
        shifts, slopes = np.vectorize(NormalDist().inv_cdf)((order + 0.5) / len(scale))
        apart = (line["slope"] + line["slope_doubt"] * slopes).clip(0) * (location - line["pivot"])
        location = line["pivot"] + line["shift"] + line["shift_doubt"] * shifts + apart
        square = line["stretch"] * square + line["scatter"] ** 2
    return location, square, between


def log_rising(a, k):
    return np.vectorize(math.lgamma)(a + k) - np.vectorize(math.lgamma)(a)


def discrete_cdf(model, given, y):
    target, (location, square, between) = model["target"], latent(model, given)
    if target["likelihood"] == "ordinal":
        cut = np.r_[-np.inf, target["cuts"], np.inf][np.sum(target["values"] <= y)]
        return np.vectorize(NormalDist().cdf)((cut - location) / np.sqrt(square + between)).mean()
    link, size_at = target["centre"] + target["spread"] * location, target["size_at"]
    square, between = target["spread"] ** 2 * square, target["spread"] ** 2 * between
    n, k = 1 if size_at is None else given[size_at], np.arange(math.floor(y) + 1)[:, None]
    if target["likelihood"] == "count":
        between = np.minimum(between, 9)
        mean = n * np.exp(np.minimum(link + between / 2, target["highest"]))
        r = 1 / np.expm1(np.log1p(square) + between)
        logs = log_rising(r, k) - log_rising(1, k) - k * np.log1p(r / mean) - r * np.log1p(mean / r)
        return np.exp(logs).sum(0).mean()
    p = 1 / (1 + np.exp(-link / np.sqrt(1 + 0.346 * between)))
    if size_at is None:
        return np.dot([1 - p.mean(), p.mean()], target["values"] <= y)
    r, k = 1 / (square + p * (1 - p) * between), k[: int(n) + 1]
    logs = log_rising(r * p, k) + log_rising(r * (1 - p), n - k) - log_rising(r, n)
    return np.exp(logs + log_rising(n - k + 1, k) - log_rising(1, k)).sum(0).mean()


def cdf(path, row, y):
    """P(measurement ≤ y) for one row, whose labels are spelled as in the file."""
    model = joblib.load(path)
    given = np.array(list(encode(model["encoder"], row)))
    if model["target"]:
        return discrete_cdf(model, given, y)
    zero = discrete_cdf(model | model["gate"], given, 0) if model["gate"] and y >= 0 else 0
    return zero + (1 - zero) * continuous_cdf(model, given, y)


def continuous_cdf(model, given, y):
    transform, found = model["transform"], [part[:3] for part in parts(model, given)]
    if y < transform["least"] or (transform["log"] and y + transform["offset"] == 0):
        return 0.0
    if y >= transform["most"]:
        return 1.0
    w = math.log(y + transform["offset"]) if transform["log"] else y
    value = (w - transform["centre"]) / transform["spread"]
    if model["calibration"]:
        found = calibrated(found, model["calibration"])
    if model["tail"]:
        found = with_tail(found, model["tail"], given)
    return sum(share * mixture_cdf(components, shape, value) for share, components, shape in found)
