# Fits the models that regenerate.py exported to a folder, and writes fits.json there.
suppressMessages({
  library(lme4)
  library(blme)
  library(splines)
})
folder <- commandArgs(trailingOnly = TRUE)[1]
MOST_LEVELS <- 40
STARTS <- 3

# lme4's default stops early, and on small data sometimes at the wrong optimum.
OPTIMISERS <- list(
  bobyqa = list(rhoend = 1e-10, maxfun = 1e5),
  nloptwrap = list(xtol_abs = 1e-11, xtol_rel = 1e-11, ftol_abs = 1e-13, maxeval = 1e5),
  Nelder_Mead = list(FtolAbs = 1e-12, XtolRel = 1e-10, maxfun = 2000)
)

spread <- function(n, most) unique(round(seq(1, n, length.out = min(n, most))))
group_name <- function(name) gsub("[()]", "", name)

prior_arguments <- function(priors) {
  if (!is.list(priors)) return(list())
  inverse_gamma <- function(prior, more = "") {
    sprintf("invgamma(%.17g, %.17g, posterior.scale = 'var'%s)", prior[1], prior[2], more)
  }
  groups <- lapply(setdiff(names(priors), "residual"), function(group) {
    paste(group, "~", inverse_gamma(priors[[group]], ", common.scale = FALSE"))
  })
  list(
    cov.prior = if (length(groups)) str2lang(sprintf("list(%s)", paste(groups, collapse = ", "))),
    resid.prior = if (!is.null(priors$residual)) str2lang(inverse_gamma(priors$residual))
  )
}

fit_once <- function(model, frame, optimiser, start) {
  control <- lmerControl(optimiser, optCtrl = OPTIMISERS[[optimiser]], calc.derivs = FALSE)
  arguments <- list(as.formula(model$formula), frame, REML = model$reml, control = control, start = start)
  if (!is.null(model$weights)) arguments$weights <- frame[[model$weights]]
  fitter <- if (is.null(model$priors)) "lmer" else "blmer"
  suppressMessages(suppressWarnings(do.call(fitter, c(arguments, prior_arguments(model$priors)))))
}

# -2 log likelihood without prior terms, at the fit's own sigma, which a prior can move off its profile.
criterion <- function(fit) {
  parts <- getME(fit, "devcomp")$cmp
  reml <- isREML(fit)
  df <- nobs(fit) - reml * length(fixef(fit))
  # Not pwrss, to which blme adds the priors' terms.
  squares <- sum(weights(fit) * residuals(fit)^2) + sum(getME(fit, "u")^2)
  parts[["ldL2"]] + reml * parts[["ldRX2"]] - sum(log(weights(fit))) +
    squares / sigma(fit)^2 + df * log(2 * pi * sigma(fit)^2)
}

penalty <- function(fit, priors) {
  if (is.null(priors)) return(0)
  blocks <- VarCorr(fit)
  if (!is.list(priors)) return(-1.5 * sum(sapply(blocks, function(v) log(det(v / sigma(fit)^2)))))
  variances <- c(sapply(blocks, as.numeric), residual = sigma(fit)^2)[names(priors)]
  sum(mapply(function(prior, v) 2 * ((prior[1] + 1) * log(v) + prior[2] / v), priors, variances))
}

best_fit <- function(model, frame) {
  set.seed(1)
  first <- fit_once(model, frame, "bobyqa", NULL)
  theta <- unname(getME(first, "theta"))
  starts <- c(list(NULL), lapply(seq_len(STARTS - 1), function(i) {
    list(theta = (theta + 0.1) * exp(rnorm(length(theta))))
  }))
  fits <- list()
  for (optimiser in names(OPTIMISERS)) {
    for (start in starts) fits <- c(fits, fit_once(model, frame, optimiser, start))
  }
  objectives <- sapply(fits, function(fit) criterion(fit) + penalty(fit, model$priors))
  message(sprintf("%d of %d fits within 1e-6 of the best", sum(objectives < min(objectives) + 1e-6), length(fits)))
  fits[[which.min(objectives)]]
}

# All the terms on one factor make one group, with a block-diagonal covariance.
describe_groups <- function(fit) {
  columns <- getME(fit, "cnms")
  effects <- as.data.frame(ranef(fit, condVar = TRUE))
  factors <- unique(names(columns))
  groups <- lapply(factors, function(group) {
    mine <- names(columns) == group
    terms <- unlist(columns[mine], use.names = FALSE)
    labels <- levels(getME(fit, "flist")[[group]])
    kept <- labels[spread(length(labels), MOST_LEVELS)]
    by_term <- function(column) {
      lapply(terms, function(term) {
        rows <- effects[effects$grpvar == group & effects$term == term, ]
        rows[[column]][match(kept, rows$grp)]
      })
    }
    covariance <- as.matrix(Matrix::bdiag(lapply(VarCorr(fit)[mine], function(v) v[, , drop = FALSE])))
    list(
      terms = I(terms), covariance = unname(covariance), n_levels = length(labels),
      labels = kept, blup = by_term("condval"), condsd = by_term("condsd")
    )
  })
  setNames(groups, group_name(factors))
}

describe <- function(fit, model, frame) {
  picked <- spread(nobs(fit), 8)
  rows <- as.integer(rownames(model.frame(fit)))[picked]
  new <- frame[rows, ]
  stopifnot(all.equal(predict(fit, new), fitted(fit)[picked], check.attributes = FALSE))
  for (column in names(model$at)) new[[column]] <- model$at[[column]]
  result <- list(
    source = paste(c("lme4", packageDescription("lme4")$Version, if (!is.null(model$priors)) {
      c("blme", packageDescription("blme")$Version)
    }), collapse = " "),
    formula = model$formula, n_obs = nobs(fit), criterion = criterion(fit), sigma = sigma(fit),
    singular = isSingular(fit),
    fixef = list(names = I(names(fixef(fit))), estimate = I(unname(fixef(fit))), se = I(sqrt(diag(vcov(fit))))),
    groups = describe_groups(fit),
    rows = rows - 1, fitted = fitted(fit)[picked], residuals = residuals(fit)[picked],
    predicted = predict(fit, new), predicted_without_groups = predict(fit, new, re.form = NA)
  )
  if (!is.null(model$priors)) return(result)
  stopifnot(abs(result$criterion + 2 * logLik(fit)) < 1e-7)
  c(result, aic = AIC(fit), bic = BIC(fit))
}

models <- jsonlite::fromJSON(file.path(folder, "models.json"))
fits <- Map(function(name, model) {
  message(name, ": ", appendLF = FALSE)
  frame <- read.csv(file.path(folder, paste0(name, ".csv")), na.strings = "", stringsAsFactors = TRUE)
  describe(best_fit(model, frame), model, frame)
}, names(models), models)
jsonlite::write_json(fits, file.path(folder, "fits.json"), auto_unbox = TRUE, digits = I(12))
