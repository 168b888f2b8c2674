"""Estimates, intervals and tests from trials."""
