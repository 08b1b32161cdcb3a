"""Keys, groups, and the record of actions."""
