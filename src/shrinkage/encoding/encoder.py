"""The scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.progress import progress
from shrinkage.encoding.crossed import level_means
from shrinkage.encoding.folds import make_folds, shares_levels
from shrinkage.encoding.inputs import first_copies, known_codes, read_labels, read_target, with_missing_level
from shrinkage.tables.columns import Columns
from shrinkage.tables.labels import Labels


class Encoder(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replace each label by the target's shrunk mean at that label, allowing for the other columns.

    The columns are fitted together as crossed random effects. A missing label is a level of its own, and
    an unseen one gets the mean of its column's levels. `fit_transform` encodes each row from other rows
    alone, so use it, and not `fit` then `transform`, on the rows that a model is to be trained on.

    Parameters
    ----------
    cv : int, splitter or list of (train, test) pairs
        The folds of `fit_transform`. A number gives random folds, unless `groups` or `time` is passed.
    random_state : int, RandomState or None
        Seeds the random folds.

    Attributes
    ----------
    encodings_ : list of Series
        For each column, the value of each level. A missing label, if there was one, is last.
    unseen_ : array
        For each column, the value of a level that the fit did not see.
    target_mean_ : float
    classes_ : array or None
        A binary target's two classes. The values are shares of the second.

    Examples
    --------
    >>> import shrinkage as sh
    >>> games = sh.example()
    >>> sh.Encoder().fit_transform(games[["home", "away"]], games["home_goals"]).shape
    (1140, 2)
    """

    # With metadata routing on, whatever divides the outer folds divides these too.
    __metadata_request__fit: ClassVar = {"groups": True, "time": True}

    def __init__(self, cv: Any = 5, *, random_state: Any = 0) -> None:
        self.cv = cv
        self.random_state = random_state

    @progress("Fitting")
    def fit(self, X: Any, y: Any, groups: Any = None, time: Any = None) -> Self:
        """Learn from all the rows. This makes no folds, so `groups` and `time` are not used."""
        self._learn(*self._read(X, y))
        return self

    @progress("Fitting")
    def fit_transform(self, X: Any, y: Any, groups: Any = None, time: Any = None) -> Floats:
        """Fit, and encode each row from the other folds.

        Parameters
        ----------
        X : table or array of labels
        y : numbers, or two classes of any type
        groups : a label for each row, optional
            Each row is encoded from other groups. A column whose levels never span two folds, such as
            the group itself, is then encoded as unseen, by `transform` too.
        time : a number or date for each row, optional
            Each row is encoded from earlier times. The earliest rows get their own mean.
        """
        labels, target = self._read(X, y)
        folds = make_folds(self.cv, X, target, self.classes_ is not None, groups, time, self.random_state)
        self._learn(labels, target)
        columns = [with_missing_level(column) for column in labels]
        copies = first_copies(columns)
        out, waiting = np.empty((len(target), len(columns))), np.ones(len(target), np.bool_)
        for train, test in folds:
            means = self._means([column.take(train) for column in columns], target[train], copies)
            for at, first in enumerate(copies):
                out[test, at] = means[first][columns[first].codes[test]]
            waiting[test] = False
        if waiting.any():
            out[waiting] = target[waiting].mean()
        for at, column in enumerate(columns):
            # The next model has met only unseen levels of such a column, and would misread real values.
            if not shares_levels(column, folds):
                self.encodings_[at].iloc[:] = self.unseen_[at]
        return out

    def transform(self, X: Any) -> Floats:
        """Encode new rows, by the fit to all the training rows."""
        check_is_fitted(self, "encodings_")
        encoded = []
        for at, column in enumerate(self._columns(X)):
            # A missing label's code falls on the unseen value too, if the fit had none.
            values = np.append(self.encodings_[at], self.unseen_[at])
            encoded.append(values[known_codes(column, self._levels[at])])
        return np.column_stack(encoded)

    def _columns(self, X: Any, reset: bool = False) -> list[pd.Series]:
        """Each column under its own type: one array for them all would round long identifiers."""
        if not hasattr(X, "columns"):
            kind = object if isinstance(X, list | tuple) else None
            X = check_array(X, dtype=kind, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        table = Columns(pd.DataFrame(X) if isinstance(X, np.ndarray) else X)
        if not len(table) or not table.names:
            raise ShrinkageError("X needs at least one row and one column.")
        return [table[name] for name in table.names]

    def _read(self, X: Any, y: Any) -> tuple[list[Labels], Floats]:
        if y is None:
            raise ShrinkageError("Encoder requires y to be passed, but the target y is None.")
        labels = [read_labels(column) for column in self._columns(X, reset=True)]
        if isinstance(y, list | tuple):  # NumPy would make text of a NaN among words
            y = np.array(y, object)
        target, self.classes_ = read_target(column_or_1d(np.asarray(y), warn=True))
        check_consistent_length(labels[0].codes, target)
        return labels, target

    def _learn(self, labels: Sequence[Labels], target: Floats) -> None:
        columns = [with_missing_level(column) for column in labels]
        copies = first_copies(columns)
        means = self._means(columns, target, copies)
        self.target_mean_ = float(target.mean())
        self.unseen_ = np.array([means[first][-1] for first in copies])
        self._levels = [column.levels for column in labels]
        self.encodings_ = []
        for own, column, first in zip(labels, columns, copies, strict=True):
            values = np.empty(column.codes.max() + 1)
            values[column.codes] = means[first][columns[first].codes]
            index = own.levels
            if len(values) > len(index):
                index = pd.Index([*index, np.nan], dtype=object, name=index.name, tupleize_cols=False)
            self.encodings_.append(pd.Series(values, index))

    def _means(self, columns: Sequence[Labels], target: Floats, copies: Sequence[int]) -> dict[int, Floats]:
        """By the place of each column that is not a copy."""
        distinct = sorted(set(copies))
        means = level_means([columns[at] for at in distinct], target)
        if self.classes_ is not None:
            means = [values.clip(0, 1) for values in means]
        return dict(zip(distinct, means, strict=True))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags
