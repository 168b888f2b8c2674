"""What one trial is: its method, and how the outcome is judged."""
