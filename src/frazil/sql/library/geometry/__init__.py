"""The geometry and geography types, with PostGIS's names."""
