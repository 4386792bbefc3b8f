# Times glmmTMB or clmm on one case, and prints the records that timing.py reads. families.py runs this file.
args <- commandArgs(trailingOnly = TRUE)
frame <- read.csv(args[1], stringsAsFactors = TRUE)
frame[c("g", "h")] <- lapply(frame[c("g", "h")], factor)
formula <- as.formula(args[2])
budget <- as.numeric(args[5])
long_call <- as.numeric(args[6])

if (args[3] == "ordinal") {
  suppressMessages(library(ordinal))
  frame$y <- ordered(frame$y)
  fit <- function() -2 * logLik(clmm(formula, data = frame))
} else {
  suppressMessages(library(glmmTMB))
  family <- if (args[3] == "gamma") Gamma("log") else nbinom2()
  fit <- function() -2 * logLik(glmmTMB(formula, frame, family, ziformula = as.formula(paste("~", args[4]))))
}

source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "timing.R"))
