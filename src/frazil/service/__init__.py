"""What every entry point shares: a lake's resources and a connection's state."""
