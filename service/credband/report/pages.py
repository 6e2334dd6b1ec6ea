"""Each command's report: one HTML file that needs no other file and no network."""

import warnings
from base64 import b64encode
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.axes import Axes

from credband.api import Model
from credband.decisions.sensitivity import Sensitivity
from credband.errors import InputError
from credband.evaluation.rivals import CLEARLY
from credband.evaluation.scores import judge_coverage, residuals
from credband.io.frames import Measured
from credband.model.lineage import (
    COUNTED_IN_PART,
    has_mass,
    is_yes_no,
    lineage_lines,
    mean_name,
    target_line,
)
from credband.report import (
    checks,
    comparisons,
    explanations,
    features,
    fronts,
    reliability,
    slices,
    traces,
)
from credband.report.rows import (
    MOST_POINTS,
    Baselines,
    ScoredRows,
    axis_features,
    fit_baselines,
    sample_rows,
    score_sample,
)
from credband.report.verdict import Verdict, judge
from credband.schemas import SAMPLING_CODES
from credband.support.files import Readers, replacing
from credband.support.progress import digits
from credband.training.dataset import Dataset

if TYPE_CHECKING:
    from credband.training.comparison import Comparison
    from credband.training.holdout import Check

# Text stays text, so the browser draws scripts that matplotlib's font lacks. The salt fixes ids.
SVG: dict[Any, str] = {"svg.fonttype": "none", "svg.hashsalt": "credband"}
MOST_SLICES = 6
MOST_LISTED = 15
NOTICEABLE_NOISE = 0.035  # a smaller change in its log is not worth a chart
MOST_EXPLAINED = 12
IMPORTANCE = "How far the mean typically moves when a feature changes and the others stay."
Rows = Measured | Dataset


class Panel(NamedTuple):
    title: str
    ax: Axes
    caption: str


class Section(NamedTuple):
    heading: str
    panels: list[Panel]
    lead: str = ""


def write_page(template: str, path: Path, readers: Readers, **content: Any) -> None:
    environment = Environment(
        loader=PackageLoader("credband.report"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(image=_image, spell=format, digits=digits)
    page = environment.get_template(template).render(content)
    try:
        with replacing(path, readers) as file:
            file.write(page.encode(errors="replace"))  # a file's name need not be valid UTF-8
    except OSError as error:
        raise InputError(f"Cannot write the report {path}: {error.strerror}.") from None


def _image(ax: Axes) -> str:
    svg, figure = BytesIO(), ax.get_figure(root=True)
    assert figure is not None
    with rc_context(SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"


class Evidence(NamedTuple):
    """Fits with the rows that test each, and the rows that slices show."""

    tests: Sequence[tuple[Model, Rows]]
    shown: Rows
    baselines: Baselines | None

    @property
    def model(self) -> Model:
        """The fit that figures of a single model show."""
        return self.tests[0][0]


def write_training(
    saved: Model, checks: Sequence["Check"], table: Dataset, path: Path, readers: Readers
) -> None:
    """The checks' fits never saw their held-out rows, so they stand in for the saved model."""
    first, tests = checks[0], [(check.model, check.held) for check in checks]
    evidence = Evidence(tests, table, fit_baselines(first.model, first.kept))
    fits = (
        f"{len(checks)} fits on about {first.model.rows:,} rows, each"
        if len(checks) > 1
        else f"a fit on {first.model.rows:,} rows,"
    )
    origin = (
        f"The scores and checks come from {fits} tested on the {len(first.held):,} that it never "
        f"saw. The saved model was then fitted on all {saved.rows:,} with longer runs, "
        "and the effects of the features are its own."
    )
    _write_model_page(saved, saved.scores or {}, evidence, origin, path, readers)


def write_evaluation(
    model: Model,
    table: Measured,
    scores: Mapping[str, Any],
    path: Path,
    readers: Readers,
    table_name: str = "a table",
) -> None:
    origin = (
        "The baselines need the training table, so they are left out; the report of credband "
        "train has them."
    )
    evidence = Evidence([(model, table)], table, None)
    _write_model_page(model, scores, evidence, origin, path, readers, table_name)


def write_comparison(outcome: "Comparison", path: Path, readers: Readers) -> None:
    result, reference = outcome.to_plain(), outcome.reference
    models = {model["name"]: model for model in result["models"]}
    gaps = {name: outcome.gap(name, reference) for name in models}
    panels = [
        Panel(
            f"CRPS, against {reference}",
            comparisons.draw_gaps({n: (gap.mean, CLEARLY * gap.error) for n, gap in gaps.items()}),
            "The error of the whole distribution, compared fold by fold. Left is better. A bar is "
            "two standard errors to each side, and one that crosses the dashed line is a tie.",
        )
    ]
    meanings = {
        "rmse": (f"RMSE in {outcome.target}", "The typical error of the mean."),
        "nll": ("NLL", "How surprising the true values were. It punishes narrow intervals hard."),
    }
    for score, (label, meaning) in meanings.items():
        ranges = {name: (model[score], model[f"{score}_se"]) for name, model in models.items()}
        caption = f"{meaning} A bar is one standard error."
        panels.append(Panel(score.upper(), comparisons.draw_ranges(ranges, label), caption))
    calibration = "A model whose intervals keep their promise follows the dashed line."
    mass = outcome.discrete
    calibration += f" {COUNTED_IN_PART}" * mass
    panels.append(Panel("Calibration", comparisons.draw_calibrations(result, mass), calibration))
    write_page(
        "comparison.html",
        path,
        readers,
        **result,
        verdict=Verdict("neutral", *outcome.verdict),
        ranked=[models[name] for name in outcome.ranked],
        panels=panels,
        glm=mass,
    )


def write_front(rows: pd.DataFrame, path: Path, readers: Readers) -> None:
    """`rows` are what `optimise` gave for two objectives."""
    # The settings are shown in full, since they are to be set. One may be named "probability".
    settings = np.flatnonzero(rows.columns == "probability")[-1]
    lines = [
        [*line[:settings], *map(digits, line[settings:-1]), line[-1]]
        for line in rows.itertuples(index=False)
    ]
    caption = "No row that the data vouch for is expected to be better in both."
    write_page(
        "front.html",
        path,
        readers,
        names=[name.removesuffix("_mean") for name in rows.attrs["objectives"]],
        notes=rows.attrs["notes"],
        verdict=fronts.judge_front(rows),
        panels=[Panel("The front", fronts.plot_front(rows), caption)],
        header=list(rows),
        lines=lines,
    )


def write_explanation(
    whole: Sensitivity, rows: pd.DataFrame | None, path: Path, readers: Readers
) -> None:
    """`rows` are those that were explained, if any."""
    model, sections = whole.model, {}
    if rows is not None:
        which = f"the first {MOST_EXPLAINED} rows" if len(rows) > MOST_EXPLAINED else "each row"
        sections[f"The prediction for {which}"] = [
            Panel(
                f"{rows.index.name} {number}".capitalize(),
                *explanations.draw_explanation(model, rows.loc[[number]]),
            )
            for number in rows.index[:MOST_EXPLAINED]
        ]
    drivers = [Panel("Importance", features.draw_importance(whole), IMPORTANCE)]
    if len(whole.interactions):
        beyond = "How far two features together move the mean, beyond the sum of their own effects."
        drivers.append(Panel("Interactions", explanations.draw_interactions(whole), beyond))
    sections["What drives the model"] = drivers
    along = "Averaged over rows like those of training, with a 95% credible interval."
    sections["The effect of each feature"] = [
        Panel(name, explanations.draw_effect(whole, name), along)
        for name in whole.importance.index[:MOST_EXPLAINED]
    ]
    step = "Add rows, or columns that matter, and train again."
    if whole.leaders:
        which = "each of them" if whole.leaders[1:] else whole.leaders[0]
        step = f"Before you act on it, change {which} alone in a trial, and measure the result."
    write_page(
        "explanation.html",
        path,
        readers,
        model=model.describe(),
        units=mean_name(model),
        verdict=Verdict("neutral" if whole.leaders else "caution", whole.conclusion, step),
        sections=sections,
    )


def _write_model_page(
    saved: Model,
    scores: Mapping[str, Any],
    evidence: Evidence,
    origin: str,
    path: Path,
    readers: Readers,
    scored_table: str | None = None,
) -> None:
    whole, tested = Sensitivity(saved), score_sample(evidence.tests, checks.MOST_COUNTED)
    tested = tested._replace(model=saved)  # a fold's fit may have picked another type
    shown = features.important_features(whole)[:MOST_SLICES]
    question = "Do the chances come true?" if is_yes_no(saved) else "Do the intervals hold?"
    # Along a few values, such as 0 and 1, residuals can show neither a curve nor a funnel.
    varied = {c.name for c in saved.encoder.columns if not c.values} & {*axis_features(saved)}
    number = next((name for name in shown if name in varied), None)
    sections = [
        Section(question, _check_panels(evidence, scores, tested, number)),
        Section("What drives the prediction?", _importance_panels(whole), whole.conclusion),
        _slice_section(saved, evidence.shown, shown),
        Section("One row up close", _row_panels(evidence)),
    ]
    write_page(
        "model.html",
        path,
        readers,
        model=saved.describe(),
        target_line=target_line(saved),
        scored_table=scored_table,
        intervals=not is_yes_no(saved),
        coverage_note=COUNTED_IN_PART * has_mass(saved),
        origin=" ".join([origin, *lineage_lines(saved.describe())]),
        verdict=judge(saved, scores, tested),
        scores=scores,
        readings={level: judge_coverage(scores, level) for level in scores["coverage"]},
        sections=sections,
        internals=_sampling_panels(saved, evidence),
    )


def _check_panels(
    evidence: Evidence, scores: Mapping[str, Any], tested: ScoredRows, feature: str | None
) -> list[Panel]:
    rows = sum(len(held.observed) for _, held in evidence.tests)

    def sampled(most: int) -> str:
        return f" A random {most:,} of the {rows:,} rows." if rows > most else ""

    chances = []
    if tested.model.recipe.target_type == "binary":
        sound = (
            "Rows are grouped by their predicted chance. Of those that were given 30%, about 30% "
            "should come true, so a sound model's dots lie near the dashed line."
        )
        diagram = reliability.draw_reliability(tested)
        chances.append(Panel("Reliability", diagram, sound + sampled(checks.MOST_COUNTED)))
    if is_yes_no(tested.model):
        apart = "The less the two overlap, the better the model tells the outcomes apart."
        outcomes = reliability.draw_outcomes(tested)
        return [
            *chances,
            Panel("Chances by outcome", outcomes, apart + sampled(checks.MOST_COUNTED)),
        ]
    limits, misses = tested.scores.censoring.any(), "About one in twenty"
    drawn = " A limit counts as a value drawn at random beyond it." if limits else ""
    in_part = " A limit counts by its chance of lying inside." if limits else ""
    if has_mass(tested.model):
        in_part = f" {COUNTED_IN_PART}"
        drawn = " A value with a chance of its own gets a random rank within that chance."
        misses = "A value on a bar's end counts in full here, so one in twenty, or fewer,"
    return [
        *chances,
        Panel(
            "Calibration",
            checks.draw_calibration(scores, has_mass(tested.model)),
            "An 80% interval should hold 80% of the true values, and so on. The curve of a sound "
            f"model stays mostly in the grey band.{in_part}",
        ),
        Panel(
            "95% intervals, covered or missed",
            checks.draw_intervals(tested.sample(checks.MOST_INTERVALS)),
            "Each bar is one row's interval, and the mark is its true value. "
            f"{misses} should miss.{sampled(checks.MOST_INTERVALS)}",
        ),
        Panel(
            "Predicted against observed",
            checks.draw_predicted(tested.sample(MOST_POINTS)),
            f"The closer to the dashed line, the better.{sampled(MOST_POINTS)}",
        ),
        Panel(
            "Standardised residuals",
            checks.draw_residuals(tested.sample(MOST_POINTS), feature),
            "Each error, measured by the model's own uncertainty. Expect an even cloud: a curve "
            f"means a missed trend, and a funnel means misjudged noise."
            f"{drawn}{sampled(MOST_POINTS)}",
        ),
    ]


def _importance_panels(whole: Sensitivity) -> list[Panel]:
    mean = f"{IMPORTANCE} This is what the model relies on, which need not be a cause."
    panels = [Panel("Features that drive the mean", features.draw_importance(whole), mean)]
    # The noise of a target with mass mostly follows its mean.
    if not has_mass(whole.model) and whole.noise_importance["importance"].max() > NOTICEABLE_NOISE:
        noise = "The same for the noise level. 0.1 is about 10%, and 0.7 is a factor of two."
        drawn = features.draw_importance(whole, "noise")
        panels.append(Panel("Features that drive the noise", drawn, noise))
    return panels


def _slice_section(model: Model, rows: Rows, shown: list[str]) -> Section:
    lead = "A dot outside the pale band is a row that its own 95% interval missed."
    moved = (
        "Each dot is a row, moved to those values. It keeps its rank in its own prediction, so "
        "its height is not its measured value. "
    )
    if is_yes_no(model):
        lead, moved = "The line is the chance, and the band is the doubt about it.", ""
    elif slices.is_stacked(model):
        lead, moved = "The height of each colour is the chance of one value.", ""
    elif has_mass(model):
        lead = "About one dot in twenty, or fewer, should lie outside the pale band."
    if len(model.features) > 1:
        held = slices.held_values(model, MOST_LISTED)
        lead = f"The other features stay at these values: {held}. {moved}{lead}"
    panels = [Panel(f"Along {name}", slices.plot_slice(model, rows, name), "") for name in shown]
    return Section("What if one feature changes?", panels, lead)


def _row_panels(evidence: Evidence) -> list[Panel]:
    model, rows = evidence.model, sample_rows(*evidence.tests[0], MOST_POINTS)
    scores = score_sample([(model, rows)], MOST_POINTS).scores
    surprise = -scores.log_density if has_mass(model) else np.abs(residuals(scores.pit))
    row = int(surprise.argsort()[len(surprise) // 2])
    return [
        Panel(
            "Its predictive distribution",
            checks.plot_distribution(model, rows, row, baselines=evidence.baselines),
            "A typical tested row: half of the others were more surprising, and half less.",
        ),
        Panel(
            "Why it got its prediction",
            *explanations.draw_explanation(model, rows.frame.iloc[[row]]),
        ),
    ]


def _sampling_panels(saved: Model, evidence: Evidence) -> list[Panel]:
    if not saved.traces.size:
        return []
    course = (
        "The sampling raised the warning at the top of this page."
        if {each["code"] for each in saved.diagnostics["warnings"]} & set(SAMPLING_CODES)
        else "The sampling raised no warning: any drift or gap here is too small to matter."
    )
    if not traces.sampled(saved):
        course = "The optimiser's course. It should level off."
    panels = [Panel("The saved model's trace", traces.plot_trace(saved), course)]
    if not (saved.ensemble.named_weights() and evidence.model.ensemble.named_weights()):
        return panels
    weights = "A plain network has one value for each weight, and this model a distribution."
    if evidence.baselines and not traces.starts_from_plain_network(evidence.model):
        weights += " This model's network differs from the plain one, so theirs cannot be compared."
    drawn = traces.plot_weights(evidence.model, baselines=evidence.baselines)
    return [*panels, Panel("A few weights of the mean network", drawn, weights)]
