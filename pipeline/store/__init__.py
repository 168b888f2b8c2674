"""The Zarr store: its layout, its one writer, and reading it."""
