"""Risk bounds, the fitting of a policy, and the calibration file (docs/calibration.md)."""
