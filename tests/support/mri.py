import numpy as np


def save_cfl(stem, array):
    """As BART's own `writecfl` does: the array's axes are BART's dimensions."""
    sizes = [*array.shape, *[1] * (16 - array.ndim)]
    header = f"# Dimensions\n{' '.join(map(str, sizes))} \n# Command\nfft 3 a b\n"
    stem.with_suffix(".hdr").write_text(header)
    stem.with_suffix(".cfl").write_bytes(array.astype(np.complex64).tobytes("F"))
