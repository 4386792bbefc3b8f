"""The small things that inference takes from the rows, stored outright and handed back to its functions."""

import numpy as np

from shrinkage.core.records import remember
from shrinkage.engine.inference.coefficients import (
    Satterthwaite,
    coefficient_root,
    entry_covariance,
    satterthwaite_at_optimum,
)
from shrinkage.engine.inference.submodels import covariances_with
from shrinkage.engine.inference.variances import variance_errors
from shrinkage.engine.objectives import GeneralisedFit
from shrinkage.mixed.inference.allowance import Allowance, allowance, allowance_of
from shrinkage.mixed.inference.averaging import mean_spread
from shrinkage.mixed.inference.axes import Axis, axes
from shrinkage.mixed.inference.explained import Variances, variance_parts
from shrinkage.mixed.inference.extra_zeros import typical_zero_columns
from shrinkage.mixed.inference.level_evidence import LevelEvidence
from shrinkage.mixed.inference.normal_errors import level_errors
from shrinkage.mixed.inference.parts import fitted_parts, part_runaway
from shrinkage.mixed.inference.ranef import level_details
from shrinkage.mixed.inference.shapes import ShapeEvidence, misfit, shape_evidence
from shrinkage.mixed.model.parts import ZERO
from shrinkage.mixed.record import FitRecord
from shrinkage.mixed.wording import worded_notes
from shrinkage.storage.mixed.families import describe_escape, restore_escape
from shrinkage.storage.mixed.model import Document

LIKELIHOOD = ("blup", "score", "weight", "own", "skew", "df", "variance", "shared")  # of `LevelEvidence`


@np.errstate(all="ignore")  # some are of no use to this fit, and would never have been worked out
def describe_findings(record: FitRecord, with_errors: bool) -> Document:
    """The effects' errors are stored only for a file with no sums to give them, since they are slow."""
    fit, shares = record.fit, variance_parts(record)
    document = {
        "notes": worded_notes(record, None),
        "coefficient_covariance_root": coefficient_root(fit),
        "variance_errors": variance_errors(fit),
        "explained": {"fixed": shares.fixed, "groups": shares.groups, "residual": shares.residual},
        "groupings": [
            _describe_grouping(record, group, with_errors) for group in range(len(record.structure.groupings))
        ],
    }
    if isinstance(fit, GeneralisedFit):
        return document | {
            "parameter_covariance": entry_covariance(fit),
            "infinite_parts": {
                part.name: describe_escape(part.runaway) for part in fitted_parts(record.outcome, fit)
            },
            "extra_zeros": _describe_zeros(record, fit) if ZERO in record.outcome.parts else None,
            "few_groups": _describe_allowance(allowance_of(record)),
        }
    _, slopes, covariance, scale_variance = satterthwaite_at_optimum(fit)
    return document | {
        "parameter_covariance": covariance[0],
        "satterthwaite": {"slopes": slopes[0], "log_scale_variance": scale_variance},
    }


def restore_findings(stored: Document, record: FitRecord) -> None:
    fit, shares, root = record.fit, stored["explained"], stored["coefficient_covariance_root"]
    remember(worded_notes, record, stored["notes"], None)
    remember(coefficient_root, fit, root)
    remember(variance_errors, fit, stored["variance_errors"])
    remember(variance_parts, record, Variances(shares["fixed"], shares["groups"], shares["residual"]))
    for group, own in enumerate(stored["groupings"]):
        _restore_grouping(own, record, group)
    if record.linear:
        own, covariance = stored["satterthwaite"], stored["parameter_covariance"]
        found = Satterthwaite(root[None], own["slopes"][None], covariance[None], own["log_scale_variance"])
        remember(satterthwaite_at_optimum, fit, found)
        return
    remember(entry_covariance, fit, stored["parameter_covariance"])
    few = stored.get("few_groups")  # a file without it keeps the z tests that it gave
    remember(
        allowance, fit, Allowance(**few | {"restricted": Satterthwaite(**few["restricted"])}) if few else None
    )
    for position, (name, part) in enumerate(record.outcome.parts.items()):
        remember(part_runaway, fit, restore_escape(stored["infinite_parts"][name]), position, part)
        if name == ZERO:
            own = stored["extra_zeros"]
            remember(covariances_with, fit, (own["with_coefficients"], own["with_effects"]), position)
            remember(typical_zero_columns, record, (own["slopes"], own["constants"], own["mean_offset"]))


def _describe_allowance(found: Allowance | None) -> Document | None:
    return found._asdict() | {"restricted": found.restricted._asdict()} if found else None


def _describe_zeros(record: FitRecord, fit: GeneralisedFit) -> Document:
    """Their coefficients' covariances with the others, and their columns where marginal means hold them."""
    coefficients, effects = covariances_with(fit, list(record.outcome.parts).index(ZERO))
    slopes, constants, offset = typical_zero_columns(record)
    return {
        "with_coefficients": coefficients,
        "with_effects": effects,
        "slopes": slopes,
        "constants": constants,
        "mean_offset": offset,
    }


def _describe_grouping(record: FitRecord, group: int, with_errors: bool) -> Document:
    terms: Document = {}
    for name, column in record.structure.random_columns(group).items():
        terms[name] = {"table": level_details(record, group, column)}
        terms[name] |= _describe_axis(record, Axis(group, column), with_errors)
        if (axis := axes(record, group)[column]).turned:
            terms[name]["turned"] = _describe_axis(record, axis, False)
    return {
        "notes": worded_notes(record, record.structure.groupings[group].name),
        "mean_spread": mean_spread(record, group),
        "terms": terms,
    }


def _describe_axis(record: FitRecord, axis: Axis, with_errors: bool) -> Document:
    document: Document = {"shape": None}
    if found := shape_evidence(record, axis):
        document["shape"] = {
            "likelihoods": {key: getattr(found.levels, key) for key in LIKELIHOOD},
            "scale": found.scale,
            "centred": found.centred,
            "misfit": misfit(record, axis),
        }
    if with_errors:
        document["mean_squared_errors"] = level_errors(record, axis)
    return document


def _restore_grouping(stored: Document, record: FitRecord, group: int) -> None:
    remember(worded_notes, record, stored["notes"], record.structure.groupings[group].name)
    remember(mean_spread, record, stored["mean_spread"], group)
    for name, column in record.structure.random_columns(group).items():
        own = stored["terms"][name]
        remember(level_details, record, own["table"], group, column)
        _restore_axis(own, record, Axis(group, column))
        if "turned" in own:
            _restore_axis(own["turned"], record, Axis(group, column, turned=True))


def _restore_axis(stored: Document, record: FitRecord, axis: Axis) -> None:
    found = None
    if "mean_squared_errors" in stored:
        remember(level_errors, record, stored["mean_squared_errors"], axis)
    if shape := stored["shape"]:
        found = ShapeEvidence(LevelEvidence(**shape["likelihoods"]), shape["scale"], shape["centred"])
        remember(misfit, record, shape["misfit"], axis)
    remember(shape_evidence, record, found, axis)
