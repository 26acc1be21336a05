"""What `vqagate inspect` says of a data set, before any time is spent on a model."""
