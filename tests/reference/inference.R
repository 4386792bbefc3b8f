# Tests, means and intervals for the cases that regenerate_inference.py exported to a folder.
suppressMessages({
  library(lmerTest)
  library(emmeans)
})
folder <- commandArgs(trailingOnly = TRUE)[1]
emm_options(lmer.df = "satterthwaite", lmerTest.limit = 1e5, msg.interaction = FALSE)
TIGHT <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10, maxfun = 1e5))

fit_case <- function(case, frame, formula = case$formula, reml = case$reml, ...) {
  arguments <- list(as.formula(formula), frame, ...)
  if (!is.null(case$weights)) arguments$weights <- frame[[case$weights]]
  if (case$family == "gaussian") return(do.call(lmer, c(arguments, REML = reml, list(control = TIGHT))))
  control <- glmmTMB::glmmTMBControl(optCtrl = list(rel.tol = 1e-13, iter.max = 1000, eval.max = 1000))
  do.call(glmmTMB::glmmTMB, c(arguments, family = case$family, list(control = control)))
}

rows <- function(table) unname(as.matrix(table))

f_tests <- function(fit, type) {
  table <- anova(fit, type = type)
  list(terms = I(rownames(table)), table = rows(table[c("NumDF", "DenDF", "F value", "Pr(>F)")]))
}

# car's Type III is the unweighted one only with contrasts that sum to zero.
wald_tests <- function(case, frame, type) {
  old <- options(contrasts = c("contr.sum", "contr.poly"))
  on.exit(options(old))
  table <- car::Anova(fit_case(case, frame), type = type)
  table <- table[rownames(table) != "(Intercept)", ]
  list(terms = I(rownames(table)), table = rows(table[c("Df", "Chisq", "Pr(>Chisq)")]))
}

means <- function(wanted, fit, frame, family) {
  type <- if (family == "gaussian" || identical(wanted$scale, "link")) "link" else "response"
  level <- wanted$level %||% 0.95
  # Reversed, because emmeans varies its first factor fastest.
  found <- emmeans(
    fit, rev(unlist(wanted$factors)), by = rev(unlist(wanted$by)), at = lapply(wanted$at, unlist),
    data = frame, nesting = NULL
  )
  table <- summary(found, type = type, level = level)
  pairs <- summary(pairs(found), type = type, level = level, infer = TRUE, adjust = wanted$adjust %||% "tukey")
  numbers <- function(t) rows(as.data.frame(t)[setdiff(names(t), c(attr(t, "pri.vars"), attr(t, "by.vars"), "null"))])
  list(table = numbers(table), contrasts = numbers(pairs))
}

ratio_test <- function(formula, case, frame, fit) {
  reml <- case$reml && length(unlist(fixef(fit_case(case, frame, formula)))) == length(unlist(fixef(fit)))
  table <- anova(fit_case(case, frame, formula, reml), fit_case(case, frame, reml = reml), refit = FALSE)
  c(table[2, "Chisq"], diff(table[[1]]), table[2, "Pr(>Chisq)"])
}

# lme4's profile takes minutes with several variances, and collapses on the singular and weighted cases.
# This solves for the same limits on lme4's deviance function, for terms of one or two columns.
solved_limits <- function(fit, case, frame) {
  weights <- if (!is.null(case$weights)) frame[[case$weights]]
  deviance <- do.call(lme4::lmer, list(as.formula(case$formula), frame, FALSE, weights = weights, devFunOnly = TRUE))
  parts <- environment(deviance)
  blocks <- VarCorr(fit)
  start <- c(unlist(unname(Map(function(block, group) {
    terms <- colnames(block)
    sds <- setNames(attr(block, "stddev"), sprintf("sd_%s|%s", terms, group))
    if (length(terms) == 1) return(sds)
    c(sds, setNames(attr(block, "correlation")[2], sprintf("cor_%s.%s|%s", terms[2], terms[1], group)))
  }, blocks, names(getME(fit, "cnms"))))), sigma = sigma(fit))
  count <- length(start)
  correlation <- startsWith(names(start), "cor")
  lower <- c(-correlation[-count], sigma(fit) / 10)
  upper <- ifelse(correlation, 1, Inf)
  criterion <- function(p, column = 0, held = 0) {
    theta <- p[-count]
    for (k in which(correlation)) theta[k - 1:0] <- p[k - 1] * c(p[k], sqrt(1 - p[k]^2))
    deviance(theta / p[count])
    squares <- parts$resp$wrss() + parts$pp$sqrL(1)
    if (column) squares <- squares + (held - parts$pp$beta(1)[column])^2 / parts$pp$unsc()[column, column]
    parts$pp$ldL2() + squares / p[count]^2 + nrow(frame) * log(2 * pi * p[count]^2)
  }
  scale <- ifelse(correlation, 1, 1 / pmax(start, sigma(fit) / 100))
  least <- function(k, value) {
    if (k > count) return(nlminb(start, criterion, column = k - count, held = value, scale = scale, lower = lower, upper = upper)$objective)
    free <- function(p) criterion(append(p, value, k - 1))
    starts <- list(start, start * ifelse(correlation, 0, 2), start * ifelse(correlation, -0.9, 1))
    min(sapply(starts, function(p) nlminb(p[-k], free, scale = scale[-k], lower = lower[-k], upper = upper[-k])$objective))
  }
  goal <- criterion(start) + qchisq(0.95, 1)
  centre <- c(start, fixef(fit))
  reach <- 6 * sqrt(diag(vcov(fit)))
  ends <- cbind(c(lower[-count], sigma(fit) / 2, fixef(fit) - reach), c(pmin(upper, 8 / scale + sigma(fit)), fixef(fit) + reach))
  limit <- function(k, side) {
    miss <- function(value) sqrt(max(least(k, value) - goal + qchisq(0.95, 1), 0)) - qnorm(0.975)
    if (miss(ends[k, side]) < 0) return(ends[k, side])
    uniroot(miss, c(centre[k], ends[k, side]), tol = 1e-6 * abs(ends[k, side] - centre[k]))$root
  }
  list(names = I(names(centre)), limits = unname(outer(seq_along(centre), 1:2, Vectorize(limit))))
}

profile_limits <- function(case, frame) {
  fit <- fit_case(case, frame, reml = FALSE)
  if (length(getME(fit, "theta")) > 1 || isSingular(fit) || !is.null(case$weights)) {
    return(solved_limits(fit, case, frame))
  }
  limits <- confint(profile(as(fit, "lmerMod"), alphamax = 0.04, signames = FALSE))
  list(names = I(rownames(limits)), limits = rows(limits))
}

describe <- function(case, frame) {
  fit <- fit_case(case, frame)
  result <- list(formula = case$formula, means = lapply(case$means, means, fit, frame, case$family))
  if (case$family == "gaussian") {
    result$singular <- isSingular(fit)
    result$fixef <- rows(coef(summary(fit)))
    result$anova <- list(`2` = f_tests(fit, 2), `3` = f_tests(fit, 3))
  } else {
    result$anova <- list(`2` = wald_tests(case, frame, 2), `3` = wald_tests(case, frame, 3))
  }
  result$lrt <- lapply(case$smaller, function(formula) {
    if (case$family == "gaussian") return(ratio_test(formula, case, frame, fit))
    table <- anova(fit_case(case, frame, formula), fit)
    c(table[2, "Chisq"], table[2, "Chi Df"], table[2, "Pr(>Chisq)"])
  })
  if (case$profile) result$profile <- profile_limits(case, frame)
  # Weights, offsets and trials enter R2 by conventions that differ between packages. performance looks
  # for the random columns among the fixed ones, which fails after 0 +.
  plain <- is.null(case$weights) && !grepl("offset|cbind|\\|\\||\\(0 ", case$formula)
  if (plain && !isTRUE(result$singular)) {
    result$r2 <- rev(unname(unlist(performance::r2_nakagawa(fit))))
    result$icc <- unname(unlist(performance::icc(fit)[c("ICC_adjusted", "ICC_unadjusted")]))
  }
  result
}

cases <- jsonlite::fromJSON(file.path(folder, "models.json"), simplifyVector = FALSE)
fits <- Map(function(name, case) {
  message(name)
  frame <- read.csv(file.path(folder, paste0(name, ".csv")), na.strings = "", stringsAsFactors = TRUE)
  suppressMessages(describe(case, frame))
}, names(cases), cases)
jsonlite::write_json(fits, file.path(folder, "fits.json"), auto_unbox = TRUE, digits = I(8), na = "string")
