"""Networks, buffers and return estimators that several agents use."""
