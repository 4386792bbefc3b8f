# Fits the models that structures.py exported to a folder, and writes fits.json there.
#
# Each fitter gives a criterion and `parts`: a covariance for each term, and last the residual's, as its
# `variance`s with a `rho` or a `correlation` matrix. A linear model's criterion and errors are then worked
# out again from those on whole matrices, which checks both the package's constant and our reading of it.
suppressMessages({
  library(Matrix)
  library(lme4)
  library(nlme)
})
folder <- commandArgs(trailingOnly = TRUE)[1]
MOST_LEVELS <- 40
STARTS <- c(0.1, 0.7, -0.05) # of a correlation

read_frame <- function(name) {
  read.csv(file.path(folder, paste0(name, ".csv")), na.strings = "", check.names = FALSE)
}
quietly <- function(fit) tryCatch(suppressMessages(suppressWarnings(fit)), error = function(e) NULL)
spread <- function(n, most) unique(round(seq(1, n, length.out = min(n, most))))
is_call <- function(x, names) is.call(x) && deparse(x[[1]]) %in% names
pick <- function(items, name) lapply(items, `[[`, name)
one_sided <- function(...) as.formula(paste("~", ...))

# ---- Reading a model

summands <- function(x) if (is_call(x, "+")) c(summands(x[[2]]), x[[3]]) else list(x)
is_random <- function(x) "|" %in% all.names(x)
labels_of <- function(x, frame) {
  if (is.null(x)) rep("all", nrow(frame)) else do.call(paste, c(frame[all.vars(x)], sep = ":"))
}

relationship <- function(kind, table) {
  labels <- as.character(table[[1]])
  values <- as.matrix(table[-1])
  if (kind == "pedigree") { # the tabular method, where parents have lower numbers
    values <- values[order(table[[1]]), ]
    labels <- labels[order(table[[1]])]
    n <- length(labels)
    parents <- matrix(match(values, labels, nomatch = n + 1), n)
    stopifnot(parents < seq_len(n) | parents > n)
    k <- matrix(0, n + 1, n + 1)
    for (i in seq_len(n)) {
      k[, i] <- k[i, ] <- (k[, parents[i, 1]] + k[, parents[i, 2]]) / 2
      k[i, i] <- 1 + k[parents[i, 1], parents[i, 2]] / 2
    }
    k <- k[1:n, 1:n]
  } else {
    p <- colMeans(values) / 2
    k <- switch(kind,
      matrix = values[, labels],
      markers = tcrossprod(scale(values, scale = FALSE)) / sum(2 * p * (1 - p)),
      standardised = tcrossprod(scale(values)) / ncol(values)
    )
  }
  `dimnames<-`(k, list(labels, labels))
}

# `members` is rows by levels, and `k` the levels' covariance if they are related.
read_term <- function(call, model, frame) {
  kind <- if (is_call(call, "(")) "us" else deparse(call[[1]])
  group <- call[[2]][[3]]
  places <- list(labels_of(group, frame))
  weights <- list(1)
  name <- deparse(group)
  if (is_call(group, "mm")) {
    weights <- if (is.null(group$weights)) list(1) else lapply(as.list(group$weights)[-1], eval, frame)
    group$weights <- NULL
    places <- lapply(frame[all.vars(group)], as.character)
    name <- deparse1(group)
  }
  key <- model$related[[name]]
  k <- if (!is.null(key)) relationship(models[[key]]$kind, read_frame(key))
  levels <- rownames(k) %||% sort(unique(unlist(places)))
  members <- Reduce(`+`, Map(function(place, weight) {
    rows <- which(!is.na(place))
    weight <- rep_len(weight, nrow(frame))[rows]
    sparseMatrix(rows, match(place[rows], levels), x = weight, dims = c(nrow(frame), length(levels)))
  }, places, weights))
  list(
    kind = kind, hom = call$hom %||% (kind == "ar1"), group = name, left = call[[2]][[2]], levels = levels,
    z = model.matrix(one_sided(deparse(call[[2]][[2]])), frame), members = members, k = k
  )
}

read_residual <- function(text, frame) {
  if (is.null(text)) return(list(kind = "none", hom = TRUE, visit = rep(1, nrow(frame)), levels = ""))
  call <- str2lang(text)
  subject <- NULL
  if (is_call(call, "|")) {
    subject <- call[[3]]
    call <- call[[2]]
  }
  if (is_call(call, ":")) {
    kind <- "field"
    position <- all.vars(call)
  } else {
    kind <- deparse(call[[1]])
    position <- all.vars(call)[1]
    if (is_call(call[[2]], "|")) subject <- call[[2]][[3]]
  }
  hom <- call$hom %||% !(kind %in% c("diag", "us"))
  visits <- factor(frame[[position[1]]])
  list(
    kind = kind, hom = hom, position = position, subject = subject, visit = as.integer(visits),
    levels = if (hom) "" else levels(visits)
  )
}

read_model <- function(model, frame) {
  formula <- as.formula(model$formula)
  pieces <- summands(formula[[3]])
  fixed <- sapply(Filter(Negate(is_random), pieces), deparse1)
  fixed <- reformulate(if (length(fixed)) fixed else "1", formula[[2]])
  frame <- frame[complete.cases(frame[intersect(all.vars(fixed), names(frame))]), ]
  frame$.weight <- if (is.null(model$weights)) 1 else frame[[model$weights]]
  list(
    formula = formula, fixed = fixed, frame = frame, reml = model$reml, family = model$family,
    x = model.matrix(fixed, frame), y = model.response(model.frame(fixed, frame)),
    terms = lapply(Filter(is_random, pieces), read_term, model, frame),
    residual = if (is.null(model$family)) read_residual(model$residual, frame)
  )
}

# ---- Whole matrices

part_from <- function(covariance, structure) {
  variance <- unname(diag(covariance))
  part <- list(variance = if (structure$hom) variance[1] else variance)
  if (length(variance) == 1 || structure$kind == "diag") return(part)
  correlation <- unname(covariance / sqrt(outer(variance, variance)))
  c(part, if (structure$kind == "us") list(correlation = correlation) else list(rho = correlation[2, 1]))
}

term_covariance <- function(term, part) {
  size <- ncol(term$z)
  apart <- abs(outer(1:size, 1:size, "-"))
  sd <- rep_len(sqrt(part$variance), size)
  correlation <- part$correlation %||% (part$rho %||% 0)^(if (term$kind == "ar1") apart else apart > 0)
  correlation * outer(sd, sd)
}

# V as a function of the parts.
marginal_covariance <- function(m) {
  shared <- lapply(m$terms, function(term) {
    as.matrix(tcrossprod(if (is.null(term$k)) term$members else term$members %*% term$k, term$members))
  })
  r <- m$residual
  subjects <- labels_of(r$subject, m$frame)
  together <- outer(subjects, subjects, "==")
  if (r$kind %in% c("ar1", "car1", "field")) apart <- lapply(m$frame[r$position], function(t) abs(outer(t, t, "-")))
  function(parts) {
    part <- parts[[length(parts)]]
    same <- diag(nrow(m$frame))
    correlation <- switch(r$kind,
      none = , diag = same,
      cs = same + part$rho * (1 - same),
      us = part$correlation[r$visit, r$visit],
      Reduce(`*`, Map(`^`, part$rho, apart))
    )
    sd <- sqrt(part$variance[if (r$hom) 1 else r$visit] / m$frame$.weight)
    v <- correlation * together * outer(sd, sd)
    for (at in seq_along(m$terms)) {
      term <- m$terms[[at]]
      v <- v + shared[[at]] * (term$z %*% term_covariance(term, parts[[at]]) %*% t(term$z))
    }
    v
  }
}

gls_on <- function(m, v) {
  root <- chol(v)
  found <- lm.fit(backsolve(root, m$x, transpose = TRUE), backsolve(root, m$y, transpose = TRUE))
  information <- qr.R(found$qr)
  criterion <- 2 * sum(log(diag(root))) + sum(found$residuals^2) + nrow(m$x) * log(2 * pi)
  if (m$reml) criterion <- criterion + 2 * sum(log(abs(diag(information)))) - ncol(m$x) * log(2 * pi)
  list(
    criterion = criterion, estimate = found$coefficients, se = sqrt(diag(chol2inv(information))),
    root = root, residuals = found$residuals
  )
}

# The first column's conditional modes and standard deviations, also for levels with no rows.
effects_of <- function(term, part, dense) {
  kept <- spread(length(term$levels), MOST_LEVELS)
  k <- term$k %||% diag(length(term$levels))
  covariance <- term_covariance(term, part)
  with_rows <- as.matrix(term$members %*% k[, kept]) * drop(term$z %*% covariance[, 1])
  whitened <- backsolve(dense$root, with_rows, transpose = TRUE)
  list(
    group = term$group, term = colnames(term$z)[1], n_levels = length(term$levels), labels = term$levels[kept],
    estimate = drop(crossprod(whitened, dense$residuals)),
    condsd = unname(sqrt(covariance[1, 1] * diag(k)[kept] - colSums(whitened^2)))
  )
}

# ---- Fitters. Each gives a list of fits, from several starts or optimisers.

by_dense <- function(m) {
  v <- marginal_covariance(m)
  terms <- seq_along(m$terms)
  variances <- length(terms) + seq_along(m$residual$levels)
  correlations <- switch(m$residual$kind, field = 2, ar1 = 1, 0)
  parts_at <- function(p) {
    residual <- list(variance = exp(p[variances]))
    if (correlations) residual$rho <- tanh(tail(p, correlations))
    c(lapply(exp(p[terms]), function(variance) list(variance = variance)), list(residual))
  }
  objective <- function(p) quietly(gls_on(m, v(parts_at(p)))$criterion) %||% Inf
  total <- mean(lm.fit(m$x, m$y)$residuals^2)
  lapply(STARTS, function(rho) {
    start <- c(rep(log(total * abs(rho)), length(terms)), rep(log(total), length(variances)), rep(rho, correlations))
    found <- nlminb(start, objective, control = list(rel.tol = 1e-13))
    list(criterion = found$objective, parts = parts_at(found$par))
  })
}

by_nlme <- function(m) {
  r <- m$residual
  frame <- m$frame
  frame$.visit <- r$visit
  frame$.level <- factor(r$visit)
  frame$.inverse <- 1 / frame$.weight
  # nlme nests each grouping within the one before, so a:b is b.
  innermost <- function(group) tail(all.vars(str2lang(group)), 1)
  groups <- vapply(pick(m$terms, "group"), innermost, "")
  random <- setNames(lapply(m$terms, function(term) {
    switch(term$kind, us = pdSymm, diag = pdDiag, cs = pdCompSymm)(one_sided(deparse(term$left)))
  }), groups)
  nesting <- unique(c(groups, all.vars(r$subject)))
  within <- if (length(nesting)) paste("|", paste(nesting, collapse = "/")) else ""
  frame <- frame[do.call(order, unname(frame[c(nesting, ".visit")])), ]
  weights <- varFixed(~.inverse)
  if (!r$hom) weights <- varComb(varIdent(form = ~ 1 | .level), weights)
  once <- function(rho, optimiser) {
    correlation <- switch(r$kind,
      ar1 = corARMA(rho, one_sided(r$position, within), p = 1),
      car1 = corCAR1(abs(rho), one_sided(r$position, within)),
      cs = corCompSymm(rho, one_sided(1, within)),
      us = corSymm(rep(rho, choose(length(r$levels), 2)), one_sided(".visit", within))
    )
    control <- list(opt = optimiser, maxIter = 500, msMaxIter = 1000, msMaxEval = 5000, msTol = 1e-14, apVar = FALSE)
    arguments <- list(
      m$fixed, frame, correlation = correlation, weights = weights, method = if (m$reml) "REML" else "ML",
      control = control
    )
    fit <- if (length(random)) do.call(lme, c(arguments, list(random = random))) else do.call(gls, arguments)
    found <- fit$modelStruct
    ratios <- if (r$hom) 1 else coef(found$varStruct[[1]], FALSE, allCoef = TRUE)[levels(frame$.level)]
    residual <- list(variance = unname(sigma(fit) * ratios)^2)
    if (r$kind == "us") {
      lower <- diag(length(r$levels)) / 2
      lower[lower.tri(lower)] <- coef(found$corStruct, FALSE)
      residual$correlation <- lower + t(lower)
    } else if (r$kind != "diag") {
      residual$rho <- unname(coef(found$corStruct, FALSE))
    }
    parts <- Map(function(term, group) {
      part_from(as.matrix(found$reStruct[[group]]) * sigma(fit)^2, term)
    }, m$terms, groups)
    # After ML, gls alone inflates the errors as if it were REML.
    inflation <- if (m$reml || length(random)) 1 else nrow(m$x) / (nrow(m$x) - ncol(m$x))
    list(
      criterion = -2 * c(logLik(fit)), parts = c(parts, list(residual)),
      estimate = if (length(random)) fixef(fit) else coef(fit), se = sqrt(diag(vcov(fit)) / inflation)
    )
  }
  starts <- if (r$kind == "diag") 0 else STARTS
  Map(function(rho, optimiser) quietly(once(rho, optimiser)), starts, rep(c("nlminb", "optim"), each = length(starts)))
}

by_mmrm <- function(m) {
  r <- m$residual
  frame <- m$frame
  frame$.visit <- factor(r$visit)
  frame$.subject <- factor(labels_of(r$subject, frame))
  kind <- paste0(r$kind, if (!r$hom && r$kind != "us") "h")
  covariance <- if (r$kind == "car1") paste0("sp_exp(", r$position) else paste0(kind, "(.visit")
  formula <- as.formula(paste(deparse1(m$fixed), "+", covariance, "| .subject)"))
  fit_by <- function(...) {
    suppressMessages(mmrm::mmrm(formula, frame, weights = frame$.weight, reml = m$reml, ...))
  }
  once <- function(optimiser, control) {
    fit <- fit_by(optimizer = optimiser, optimizer_control = control)
    table <- summary(fit)$coefficients
    small_sample <- list(df = table[, "df"])
    if (m$reml) {
      adjusted <- summary(fit_by(
        optimizer = optimiser, optimizer_control = control, method = "Kenward-Roger", vcov = "Kenward-Roger-Linear"
      ))$coefficients
      small_sample <- c(small_sample, list(kenward_roger_se = adjusted[, 2], kenward_roger_df = adjusted[, "df"]))
    }
    list(
      criterion = -2 * c(logLik(fit)), parts = list(part_from(mmrm::VarCorr(fit), r)), estimate = table[, 1],
      se = table[, 2], small_sample = small_sample
    )
  }
  list(
    quietly(once("nlminb", list(rel.tol = 1e-12))), quietly(once("BFGS", list(reltol = 1e-15, maxit = 2000))),
    quietly(once("L-BFGS-B", list(factr = 1e3, maxit = 2000)))
  )
}

OPTIMISERS <- list(
  bobyqa = list(rhoend = 1e-9, maxfun = 1e5),
  nloptwrap = list(xtol_abs = 1e-10, xtol_rel = 1e-10, ftol_abs = 1e-12, maxeval = 1e4)
)

from_lme4 <- function(fit, m, blocks) {
  parts <- Map(function(block, term) part_from(block[, , drop = FALSE], term), unname(blocks), m$terms)
  if (is.null(m$family)) parts <- c(parts, list(list(variance = sigma(fit)^2)))
  se <- quietly(sqrt(diag(as.matrix(vcov(fit)))))
  list(criterion = -2 * c(logLik(fit)), parts = parts, estimate = fixef(fit), se = se)
}

# lme4 sorts the terms, so they are found again by their factors and columns.
lme4_order <- function(columns, groups, m) {
  match(paste(groups, lapply(pick(m$terms, "z"), colnames)), paste(names(columns), columns))
}

by_lme4 <- function(m) {
  lapply(names(OPTIMISERS), function(optimiser) {
    settings <- list(optimiser, optCtrl = OPTIMISERS[[optimiser]], check.nobs.vs.nRE = "ignore")
    fit <- quietly(if (is.null(m$family)) {
      lmer(m$formula, m$frame, m$reml, do.call(lmerControl, settings), weights = .weight)
    } else {
      glmer(m$formula, m$frame, m$family, do.call(glmerControl, c(settings, tolPwrss = 1e-12, calc.derivs = TRUE)))
    })
    if (!is.null(fit)) from_lme4(fit, m, VarCorr(fit)[lme4_order(getME(fit, "cnms"), pick(m$terms, "group"), m)])
  })
}

by_glmmTMB <- function(m) {
  bars <- vapply(m$terms, function(term) {
    other <- term$kind != "us" && term$hom != (term$kind == "ar1")
    prefix <- if (!other) "" else if (term$hom) "hom" else "het"
    sprintf("%s%s(%s | %s)", prefix, term$kind, deparse(term$left), term$group)
  }, "")
  formula <- as.formula(paste(c(deparse1(m$fixed), bars), collapse = " + "))
  from <- function(start) {
    quietly(glmmTMB::glmmTMB(formula, m$frame, m$family %||% "gaussian", REML = m$reml, start = start))
  }
  first <- from(NULL)
  second <- from(list(theta = rep(if (is.null(m$family)) 2 else -0.5, length(getME(first, "theta")))))
  lapply(Filter(Negate(is.null), list(first, second)), function(fit) {
    list(criterion = 2 * fit$fit$objective, se = sqrt(diag(vcov(fit)$cond)))
  })
}

root_of <- function(k) {
  spectrum <- eigen(k, symmetric = TRUE)
  kept <- spectrum$values > 1e-10
  if (!all(kept)) return(Matrix(spectrum$vectors[, kept] %*% diag(sqrt(spectrum$values[kept])), sparse = TRUE))
  factors <- expand2(Cholesky(forceSymmetric(Matrix(k, sparse = TRUE))), LDL = FALSE) # as sparse as can be
  factors$P1. %*% factors$L
}

# From the curvature of Laplace's criterion on whole matrices, since lme4's own is too rough to difference.
# For one variance and a canonical link.
laplace_errors <- function(fit) {
  family <- family(fit)
  x <- getME(fit, "X")
  y <- getME(fit, "y")
  criterion <- function(p) {
    z <- as.matrix(getME(fit, "Z")) * p[1]
    u <- getME(fit, "u")
    for (step in 1:8) {
      mu <- family$linkinv(drop(x %*% p[-1] + z %*% u))
      curvature <- crossprod(z * sqrt(weights(fit) * family$variance(mu))) + diag(length(u))
      u <- u + drop(solve(curvature, crossprod(z, weights(fit) * (y - mu)) - u))
    }
    family$aic(y, weights(fit), mu, weights(fit)) + sum(u^2) + c(determinant(curvature)$modulus)
  }
  p <- c(getME(fit, "theta"), fixef(fit))
  stopifnot(abs(criterion(p) + 2 * logLik(fit)) < 1e-4)
  sqrt(2 * diag(solve(optimHess(p, criterion, control = list(ndeps = rep(1e-4, length(p)))))))[-1]
}

# lme4 with a stand-in factor for each term, whose Z is then replaced by the members times a root of K.
by_modular <- function(m) {
  frame <- m$frame
  roots <- lapply(m$terms, function(term) {
    if (is.null(term$k)) return(term$members)
    used <- colSums(abs(term$members)) > 0
    term$members[, used] %*% root_of(term$k[used, used])
  })
  groups <- paste0(".group", seq_along(roots))
  frame[groups] <- lapply(roots, function(root) factor(rep_len(seq_len(ncol(root)), nrow(frame))))
  bars <- sprintf("(%s | %s)", sapply(pick(m$terms, "left"), deparse), groups)
  formula <- as.formula(paste(c(deparse1(m$fixed), bars), collapse = " + "))
  lapply(names(OPTIMISERS), function(optimiser) {
    checks <- list(check.nobs.vs.nlev = "ignore", check.nobs.vs.nRE = "ignore")
    parsed <- if (is.null(m$family)) {
      lFormula(formula, frame, m$reml, weights = .weight, control = do.call(lmerControl, checks))
    } else {
      glFormula(formula, frame, m$family, control = do.call(glmerControl, checks))
    }
    places <- lme4_order(parsed$reTrms$cnms, groups, m)
    blocks <- Map(function(root, term) KhatriRao(t(root), t(term$z)), roots, m$terms)
    parsed$reTrms$Zt <- do.call(rbind, blocks[order(places)])
    settings <- list(optimizer = optimiser, control = OPTIMISERS[[optimiser]])
    if (is.null(m$family)) {
      objective <- do.call(mkLmerDevfun, parsed)
      found <- do.call(optimizeLmer, c(objective, settings))
    } else {
      objective <- do.call(mkGlmerDevfun, c(parsed, list(control = glmerControl(tolPwrss = 1e-12))))
      optimizeGlmer(objective)
      objective <- updateGlmerDevfun(objective, parsed$reTrms)
      found <- do.call(optimizeGlmer, c(objective, settings, stage = 2))
    }
    fit <- mkMerMod(environment(objective), found, parsed$reTrms, parsed$fr)
    result <- from_lme4(fit, m, VarCorr(fit)[places])
    if (!is.null(m$family)) result$se <- laplace_errors(fit)
    result
  })
}

# ---- What is stored

# The rows of varcomp(), for one term or the residual.
varcomp_rows <- function(part, group, terms, positions = NULL) {
  if (length(part$variance) < length(terms)) terms <- NA # one variance for several columns
  lapply(seq_along(part$variance), function(at) {
    row <- list(group = group, term = terms[at], variance = part$variance[at])
    earlier <- seq_len(at - 1)
    if (!is.null(part$correlation)) row[sprintf("corr_%s", terms[earlier])] <- part$correlation[at, earlier]
    if (!is.null(part$rho)) row[if (length(part$rho) == 2) paste0("rho_", positions) else "rho"] <- part$rho
    row
  })
}

describe <- function(model, frame) {
  m <- read_model(model, frame)
  v <- if (is.null(m$family)) marginal_covariance(m)
  # At a correlation of 1, a package may report a criterion that its estimates do not have.
  is_sound <- function(fit) {
    if (is.null(fit) || !is.finite(fit$criterion)) return(FALSE)
    if (is.null(v) || is.null(fit$parts)) return(TRUE)
    isTRUE(abs(quietly(gls_on(m, v(fit$parts))$criterion) - fit$criterion) < 1e-5)
  }
  fitters <- strsplit(model$by, " ")[[1]]
  fits <- lapply(setNames(nm = fitters), function(fitter) Filter(is_sound, get(paste0("by_", fitter))(m)))
  criteria <- lapply(fits, function(found) unlist(pick(found, "criterion")))
  best <- Map(function(found, values) found[[which.min(values)]], fits, criteria)
  fit <- best[[1]]
  reached <- sum(unlist(criteria) < fit$criterion + 1e-4)
  message(sprintf("%.4f, reached by %d of %d fits", fit$criterion, reached, length(unlist(criteria))))
  stopifnot(fit$criterion < unlist(criteria) + 1e-4, reached >= 2)
  # glmmTMB's errors come from exact gradients, and glmer's from differences alone.
  if (!is.null(m$family) && !is.null(best$glmmTMB)) fit$se <- best$glmmTMB$se
  stopifnot(fitters[1] == "dense" || length(fit$se) == ncol(m$x))
  effects <- list()
  if (is.null(m$family)) {
    dense <- gls_on(m, v(fit$parts))
    fit <- modifyList(dense[c("estimate", "se")], fit)
    stopifnot(abs(dense$estimate - fit$estimate) < 1e-4 * dense$se, abs(dense$se / fit$se - 1) < 1e-4)
    effects <- Map(effects_of, m$terms, head(fit$parts, -1), list(dense))
  }
  rows <- Map(varcomp_rows, fit$parts[seq_along(m$terms)], pick(m$terms, "group"), lapply(pick(m$terms, "z"), colnames))
  if (is.null(m$family)) {
    residual <- varcomp_rows(fit$parts[[length(fit$parts)]], "Residual", m$residual$levels, m$residual$position)
    rows <- c(rows, list(residual))
  }
  packages <- setdiff(sub("modular", "lme4", fitters), "dense")
  versions <- vapply(packages, function(package) packageDescription(package)$Version, "")
  columns <- c(list(names = colnames(m$x)), fit[c("estimate", "se")], fit$small_sample)
  list(
    source = paste(c(R.version.string, paste(packages, versions)), collapse = ", "),
    formula = model$formula, residual = model$residual %||% NA, n_obs = nrow(m$x), criterion = fit$criterion,
    criteria = lapply(criteria, min), fixef = lapply(columns, function(column) I(unname(column))),
    varcomp = do.call(c, rows), effects = effects
  )
}

models <- jsonlite::fromJSON(file.path(folder, "models.json"))
fitted <- Filter(function(model) !is.null(model$formula), models)
fits <- Map(function(name, model) {
  message(name, ": ", appendLF = FALSE)
  describe(model, read_frame(name))
}, names(fitted), fitted)
jsonlite::write_json(fits, file.path(folder, "fits.json"), auto_unbox = TRUE, digits = I(10), na = "null")
