"""A fit to a document, and back."""

from typing import Any

from shrinkage.core.threads import one_thread
from shrinkage.mixed.fit import GeneralisedMixedFit, MixedFit
from shrinkage.mixed.model.structure import solver_advice
from shrinkage.mixed.record import FitRecord
from shrinkage.storage.mixed.model import describe_estimates, describe_model
from shrinkage.storage.mixed.rowless import RowlessRecord, describe_without_rows, restore_without_rows
from shrinkage.storage.mixed.rows import describe_rows, restore_with_rows


def describe(fit: MixedFit, rows: bool) -> dict[str, Any]:
    return describe_record(fit._record, rows)


@one_thread()
def describe_record(record: FitRecord, rows: bool) -> dict[str, Any]:
    if rows:
        record.structure.require_data("Saving the rows")
    if isinstance(record, RowlessRecord):
        return record.document
    document = {"model": describe_model(record, rows), "estimates": describe_estimates(record)}
    if rows:
        return document | {"rows": describe_rows(record)}
    with solver_advice():
        return document | {"without_rows": describe_without_rows(record)}


@one_thread()
def restore_record(document: dict[str, Any]) -> FitRecord:
    return restore_with_rows(document) if "rows" in document else restore_without_rows(document)


def restore(document: dict[str, Any]) -> MixedFit:
    record = restore_record(document)
    return MixedFit(record) if record.linear else GeneralisedMixedFit(record)
