"""What a user brings: functions, arrays and data files."""
