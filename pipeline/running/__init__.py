"""Bringing a store up to what a sweep asks for."""
