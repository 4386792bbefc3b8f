"""Every kind of `Estimates` as a document of named quantities, and back."""
