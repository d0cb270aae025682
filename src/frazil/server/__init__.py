"""Network protocols. They translate, and decide nothing."""
