"""What to ask next. `base.py` is the interface."""
