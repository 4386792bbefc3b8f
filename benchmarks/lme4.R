# Times lme4 on one case, and prints the records that timing.py reads. mixed_models.py runs this file.
# Labels become factors before the clock starts, and the convergence checks are off: both favour lme4.
args <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(lme4))
frame <- read.csv(args[1], stringsAsFactors = TRUE)
formula <- as.formula(args[2])
family <- args[3]
budget <- as.numeric(args[4])
long_call <- as.numeric(args[5])

report <- function() {
  start <- Sys.time()
  fit <- if (family == "gaussian") {
    lmer(formula, frame, control = lmerControl(calc.derivs = FALSE))
  } else {
    glmer(formula, frame, family, control = glmerControl(calc.derivs = FALSE))
  }
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  cat(sprintf('record: {"seconds": %.6f, "criterion": %.8f}\n', seconds, -2 * logLik(fit)))
  flush(stdout())
  seconds
}

cat("record: {}\n")
flush(stdout())
if (report() < long_call) while (budget > 0) budget <- budget - report()
