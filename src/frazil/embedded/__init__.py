"""The Python API. What `frazil` exports is public; the rest of the package is not."""
