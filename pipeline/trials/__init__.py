"""What one trial is: its problem, its method, and how the outcome is judged."""
