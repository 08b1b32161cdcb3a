"""MR files as people save them, and `dwellwise design kspace`."""

import nibabel
import numpy as np
import pytest
from PIL import Image

from dwellwise.wire.kspace import Assumptions, Reading
from services.core.errors import InvalidError
from services.mri.masks import make_design
from services.mri.reading import Series
from services.numerics.design.fourier import to_image, to_kspace
from services.numerics.design.reconstruction import psnr, reconstruct
from services.numerics.design.scales import Prior
from services.numerics.design.sequence import mask_of
from services.simulators.scanner import phantom
from tests.support.mri import save_cfl

HEAD = phantom(45, 36)
GREY = np.round(200 * abs(HEAD))
KSPACE = to_kspace(HEAD)
STACK = np.stack([GREY * (n + 1) for n in range(6)])


def saved(folder, name, array):
    if name.endswith(".cfl"):
        save_cfl(folder / name, array)
    elif ".nii" in name:
        nibabel.save(nibabel.Nifti1Image(array, np.eye(4)), folder / name)
    elif name.endswith(".npy"):
        np.save(folder / name, array)
    else:
        Image.fromarray(array).save(folder / name)
    return folder / name


def without(lines):
    return KSPACE * ~mask_of(lines, 45)[:, None]


@pytest.mark.parametrize(
    ("name", "array", "options", "content", "last"),
    [
        ("a.npy", GREY.astype(">i2"), {}, "image", GREY),
        ("a.npy", np.asfortranarray(GREY.astype(np.float16)), {}, "image", GREY),
        ("a.npy", GREY[None, :, :, None], {}, "image", GREY),
        ("a.npy", np.dstack([GREY.astype(np.uint8)] * 3), {}, "image", GREY),
        ("a.npy", GREY.T, {"transpose": True}, "image", GREY),
        ("a.npy", HEAD, {}, "image", HEAD),
        ("a.npy", KSPACE, {}, "kspace", HEAD),
        ("a.npy", np.fft.ifftshift(KSPACE), {}, "kspace", HEAD),
        ("a.npy", np.stack([0 * KSPACE, KSPACE]), {"slice_axis": 0}, "kspace", HEAD),
        ("a.npy", STACK, {}, "image", STACK[-1]),
        ("a.npy", np.moveaxis(STACK, 0, 2), {}, "image", STACK[-1]),
        ("a.png", GREY.astype(np.uint8), {}, "image", GREY),
        ("a.nii", GREY, {}, "image", GREY),
        ("a.nii.gz", np.moveaxis(STACK, 0, 2)[..., None].repeat(2, 3), {}, "image", STACK[-1]),
        ("a.nii", np.moveaxis(STACK, 0, 1), {"slice_axis": 1}, "image", STACK[-1]),
        ("a.cfl", KSPACE.T, {}, "kspace", HEAD),
        ("a.cfl", KSPACE.T[None], {}, "kspace", HEAD),
        ("a.cfl", STACK.T, {}, "image", STACK[-1]),
        ("a.cfl", np.fft.fftshift(np.fft.fftn(np.fft.ifftshift(STACK), norm="ortho")).T, {},
         "kspace", STACK[-1]),
    ],
)  # fmt: skip
def test_every_form_gives_the_same_slice(tmp_path, name, array, options, content, last):
    series = Series(saved(tmp_path, name, array), Reading(**options))
    assert (series.content, series.height, series.width) == (content, 45, 36)
    assert np.allclose(to_image(series[-1]), last, atol=1e-3)


def test_a_nifti_header_names_the_phase_encode_axis(tmp_path):
    image = nibabel.Nifti1Image(STACK.swapaxes(1, 2), np.eye(4))
    image.header.set_dim_info(freq=1, phase=2, slice=0)
    nibabel.save(image, tmp_path / "a.nii")
    assert np.allclose(to_image(Series(tmp_path / "a.nii", Reading())[2]), STACK[2])


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("a.npy", np.stack([KSPACE] * 8), "multi-coil"),
        ("a.cfl", np.stack([KSPACE] * 8, -1)[:, :, None], "8 coils"),
        ("a.npy", without(range(1, 45, 2)), "undersampled"),
        ("a.npy", without(range(12)), "undersampled"),
        ("a.npy", np.dstack([KSPACE.real, KSPACE.imag]), "real and imaginary"),
        ("a.npy", np.exp(9j * np.random.default_rng(0).random((45, 36))), "--content"),
        ("a.npy", np.zeros((2, 2, 9, 9)), "neither one slice"),
        ("a.npy", np.zeros((1025, 9)), "from 8 to 1024"),
        ("a.npy", np.full((9, 9), np.inf), "NaN or infinite"),
        ("a.npy", np.full((9, 9), "text"), "no numbers"),
        ("a.npy", np.full((9, 9), None), "cannot be read"),
        ("a.jpg", GREY.astype(np.uint8), "format is unknown"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(tmp_path, name, array, message):
    with pytest.raises(InvalidError, match=f"{name}.*{message}"):
        Series(saved(tmp_path, name, array), Reading())[0]


def test_a_broken_bart_pair_is_refused(tmp_path):
    file = saved(tmp_path, "a.cfl", KSPACE)
    file.write_bytes(file.read_bytes()[:-8])
    with pytest.raises(InvalidError, match="where its header says 12960"):
        Series(file, Reading())
    file.with_suffix(".hdr").unlink()
    with pytest.raises(InvalidError, match=r"a\.hdr is missing"):
        Series(file, Reading())


@pytest.mark.parametrize("lines", [1, 2, 9])
@pytest.mark.parametrize("image", [np.ones((9, 8)), np.eye(9), np.pad([[1.0]], 4)])
def test_the_plainest_images_get_a_design_of_any_size(image, lines):
    settings = Assumptions(lines=lines, wavelets=lines == 2, smooth_phase=lines > 1)
    made = make_design([[to_kspace(image)]], 1, settings, lambda _: None)
    assert len(set(made.lines)) == lines
    assert np.isfinite(reconstruct(to_kspace(image), mask_of(made.lines, 9), Prior())).all()


def test_the_command_designs_a_mask_that_beats_low_pass_on_another_image(cli, tmp_path):
    head = abs(phantom(65, 48))
    np.save(tmp_path / "a.npy", head)
    saved(tmp_path, "b.nii.gz", np.dstack([0 * head, 1e4 * head[::-1]]))
    done = cli("design", "kspace", "a.npy", "b.nii.gz", "--lines", 22, "--out", "mask.npy")
    assert done.returncode == 0, done.stderr
    assert "read as an image" in done.stderr
    assert "1 of b.nii.gz" in done.stdout
    mask, unseen = np.load(tmp_path / "mask.npy"), np.roll(head[:, ::-1], 1, 0)
    assert (mask.dtype, mask.shape, mask.sum()) == (bool, (65,), 22)
    ours, low_pass = (
        psnr(reconstruct(to_kspace(unseen), each, Prior()), unseen)
        for each in (mask, mask_of(range(21, 43), 65))
    )
    assert ours > low_pass + 3

    refusals = {"has only 65": (66, "m.npy"), "would be lost": (9, "a.npy"), "end in": (9, "m.txt")}
    for message, (lines, out) in refusals.items():
        refused = cli("design", "kspace", "a.npy", "--lines", lines, "--out", out)
        assert refused.returncode
        assert message in refused.stderr
