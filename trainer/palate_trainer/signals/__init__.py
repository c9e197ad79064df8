"""Fitting the signals that do not predict ratings."""
