"""The commands, by what they do: run trials, read results, and check them."""
