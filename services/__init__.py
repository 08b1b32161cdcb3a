"""The product, in layers. `docs/architecture.md` shows them, and import-linter holds them."""
