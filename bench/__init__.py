"""Frazil beside its peers. `make bench` runs these; `python -m bench --help` lists the options."""
