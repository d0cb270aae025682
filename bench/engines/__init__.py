"""The measured programs. Each runs in a Worker and keeps its own time, so that no pipe is part of a figure."""
