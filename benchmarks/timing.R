# Calls fit(), which returns a criterion, for `budget` seconds, and prints the records that timing.py reads.
report <- function() {
  start <- Sys.time()
  criterion <- fit()
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  cat(sprintf('record: {"seconds": %.6f, "criterion": %.8f}\n', seconds, criterion))
  flush(stdout())
  seconds
}

cat("record: {}\n")
flush(stdout())
if (report() < long_call) while (budget > 0) budget <- budget - report()
