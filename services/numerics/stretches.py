"""Which slices of a stack a forecast rehearses on."""

STRETCHES = 3
SLICES_EACH = 3  # in a row, because the policy learns much from the slice before


def stretches(slices: int) -> list[range]:
    """Runs of slices, each in the middle of its part of the stack. A short stack is one run."""
    if slices < STRETCHES * SLICES_EACH:
        return [range(slices)]
    middles = ((2 * part + 1) * slices // (2 * STRETCHES) for part in range(STRETCHES))
    return [range(first := middle - SLICES_EACH // 2, first + SLICES_EACH) for middle in middles]
