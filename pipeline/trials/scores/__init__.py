"""The criteria and measures, and the stacks of finished trials that they read."""
