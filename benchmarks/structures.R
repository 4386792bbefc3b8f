# Times mmrm, nlme or gaston on its case, and prints the records that timing.py reads. structures.py runs this file.
args <- commandArgs(trailingOnly = TRUE)
frame <- read.csv(args[1])
budget <- as.numeric(args[3])
long_call <- as.numeric(args[4])
suppressMessages(library(args[2], character.only = TRUE))

if (args[2] == "mmrm") {
  frame[c("subject", "visit")] <- lapply(frame[c("subject", "visit")], factor)
  fit <- function() -2 * logLik(mmrm(y ~ base + arm * visit + us(visit | subject), frame))
} else if (args[2] == "nlme") {
  fit <- function() -2 * logLik(lme(y ~ t, frame, ~ 1 | subject, corAR1(form = ~ t | subject)))
} else {
  n <- nrow(frame)
  kinship <- matrix(readBin(sub("csv$", "kinship", args[1]), "double", n^2), n)
  # Its quickest call. Its likelihood leaves out constants, so none is compared.
  fit <- function() {
    lmm.diago(frame$y, eigenK = eigen(kinship, symmetric = TRUE), verbose = FALSE)
    NaN
  }
}

source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "timing.R"))
