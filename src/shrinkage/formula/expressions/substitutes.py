"""What to write in place of the R and patsy functions that a formula cannot call."""

_COLUMN = "Work it out as a column of the data, and name that."
_CODING = "Write the factor's name, and choose its coding or baseline with contrasts=, as in {'f': 'sum'}."
_SPLINE = "For a smooth curve, write a B-spline such as bs(x, df=4)."

_ADVICE = {
    "ns nsk rcs s te ti t2 lo cr cc pspline lspline": _SPLINE,
    "polym pol": "Write poly(x, 2) for each column, and multiply them with *.",
    "relevel fct_relevel Treatment": "Write f, and give its baseline as contrasts={'f': 'level'}.",
    "C Sum Helmert Poly contr.sum contr.helmert contr.poly contr.treatment": (
        f"For labels, write factor(x). {_CODING}"
    ),
    "ordered as.ordered": "Write factor(x), with contrasts={'x': 'poly'}; for a response, family='ordinal'.",
    "as.character as_factor droplevels": "Write factor(x), which has no unused levels.",
    "as.numeric as.double as.integer": "Write the column's name, and store it as numbers in the data.",
    "as.logical": "Write a comparison, as in I(x != 0).",
    "interaction paste paste0": "Write a:b, which also serves as a grouping factor.",
    "ifelse if_else": "Multiply by the condition, as in I((x > 0) * a + (x <= 0) * b).",
    "pmax": "For pmax(x - k, 0), write I((x - k) * (x > k)).",
    "pmin": "For pmin(x, k), write I(x - (x - k) * (x > k)).",
    "dummy": "Write a comparison, as in I(1 * (f == 'level')).",
    "cut findInterval": "Write a comparison such as I(x > 10), or make a column with pandas.cut.",
    "mean center centre": "To centre a column, write scale(x, scale=FALSE).",
    "sd standardize zscore": "To standardise a column, write scale(x).",
    "logit qlogis": "Write log(p / (1 - p)); for a response, consider family='beta' or 'binomial'.",
    "plogis expit inv.logit": "Write I(1 / (1 + exp(-x))).",
    "expm1": "Write I(exp(x) - 1).",
    "ln logb": "Write log(x), or log(x, base).",
    "tan": "Write I(sin(x) / cos(x)).",
    "asinh": "Write log(x + sqrt(x^2 + 1)).",
    "asin": "For a share as the response, use family='binomial' or 'beta' in place of the arcsine.",
    "sign": "Write I((x > 0) - (x < 0)).",
    "Q": "Put the column's name in back-quotes.",
    "Error": "Write each stratum as a random term: Error(block/plot) is (1 | block/plot).",
    "mm": "Put mm() straight after a bar, as in (1 | mm(a, b)).",
    "us diag cs ar1 homdiag homcs hetar1": "A covariance is a term of its own, as in + cs(0 + f | g).",
    "car1 ou ar1h csh corAR1 corCAR1 corCompSymm corSymm varIdent": (
        "For the residuals' covariance, give residual=, as in residual='car1(week | id)'."
    ),
    "toep homtoep rr": "The covariances of a term are us(), diag(), cs() and ar1().",
    "weights se": "Name a column of weights with weights=.",
    "trials": "Write the response as cbind(successes, failures).",
    "Surv": "Survival times are not modelled. For counts of events, use family='poisson' and offset(log(t)).",
    "lag lead diff cumsum rank min max sum median ave is.na": _COLUMN,
    "round floor ceiling trunc atan tanh qnorm": _COLUMN,
}
_BY_NAME = {name: advice for names, advice in _ADVICE.items() for name in names.split()}


def substitute(function: str, available: tuple[str, ...]) -> str:
    """A sentence on what to write for a function that is not among those `available`."""
    bare = function.removeprefix("np.").removeprefix("numpy.").removeprefix("math.")
    if same := [name for name in available if name.lower() == bare.lower()]:
        return f"Write {same[0]}()."
    return _BY_NAME.get(bare, f"The functions are {', '.join(available)}.")
