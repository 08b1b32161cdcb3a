"""Image stacks that users upload, with their masks and paint."""
