K: dict[str, float] = {}
