"""Risk bounds, the fitting of a policy, and the calibration file (docs/guides/calibration.md)."""
