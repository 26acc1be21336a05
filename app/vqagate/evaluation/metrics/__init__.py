"""Figures and their intervals. Each statistic takes row weights, [resamples, rows], and gives [resamples]."""
