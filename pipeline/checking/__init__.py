"""Verifying, comparing and repairing stores, and scheduled reruns."""
