"""Joining stores, and writing them in other formats."""
