import numpy as np
import pytest
import tifffile
from PIL import Image

from services.core.errors import InvalidError
from services.files import open_labelled
from services.files.colour import colour_label
from tests.support.files import DATA, fei, needs_data, noise, png, zeiss

SPOT = np.pad(np.ones((4, 5), np.uint8), 8)
TWO = SPOT + 2 * np.eye(*SPOT.shape, 12, np.uint8) * (1 - SPOT)
WHITE = np.full_like(SPOT, 255)


def read_mask(mask):
    return open_labelled(png(mask.parent / "image.png", noise(*SPOT.shape)), mask).masks[0]


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (SPOT, SPOT),
        (SPOT * 255, SPOT * 255),
        (SPOT.astype(bool), SPOT),
        (TWO.astype(np.uint16) * 1000, TWO.astype(int) * 1000),
        (np.dstack([TWO] * 3), TWO),
        (np.dstack([TWO] * 3 + [WHITE]), TWO),
        (np.dstack([TWO, WHITE]), TWO),
        (np.dstack([WHITE] * 3 + [SPOT * 255]), SPOT * 255),
        (np.dstack([0 * SPOT] * 3 + [SPOT * 128]), SPOT * 255),
        (np.dstack([WHITE] * 3 + [0 * SPOT]), 0 * SPOT),
        (np.dstack([0 * SPOT, 0 * SPOT, SPOT * 255]), SPOT.astype(int) * colour_label(0x0000FF)),
    ],
)
def test_labels_survive(tmp_path, saved, expected):
    np.testing.assert_array_equal(read_mask(png(tmp_path / "mask.png", saved)), expected)


def test_a_palette_mask_gives_its_indices(tmp_path):
    palette = [(0, 0, 0), (255, 0, 0), (0, 0, 255)]

    np.testing.assert_array_equal(read_mask(png(tmp_path / "mask.png", TWO, palette)), TWO)


def test_imagej_s_inverting_table_does_not_invert_a_mask(tmp_path):
    tifffile.imwrite(tmp_path / "mask.tif", SPOT * 255, photometric="miniswhite")
    png(tmp_path / "mask.png", SPOT * 255, [(255 - index,) * 3 for index in range(256)])

    for name in ("mask.tif", "mask.png"):
        np.testing.assert_array_equal(read_mask(tmp_path / name), SPOT * 255)


def test_masks_whose_labels_are_in_doubt_are_refused(tmp_path):
    png(tmp_path / "quantised.png", 1 - SPOT, [(255, 255, 255), (0, 0, 0)])
    tifffile.imwrite(tmp_path / "soft.tif", SPOT * np.float32(0.7))
    png(tmp_path / "lossy.jpg", SPOT * 255)
    with Image.open(png(tmp_path / "a.png", 1 - SPOT, [(0, 0, 0), (255, 255, 255)])) as layer:
        layer.save(tmp_path / "layer.png", transparency=1)

    for name, cause in (
        ("quantised.png", "palette"),
        ("layer.png", "transparent"),
        ("soft.tif", "fractions"),
        ("lossy.jpg", "JPEG"),
    ):
        with pytest.raises(InvalidError, match=f"{name}.*{cause}"):
            read_mask(tmp_path / name)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}.png", "masks/{}.tif"),
        ("images/s{}.png", "masks/S{}_m.png"),
        ("images/s{}.png", "masks/s{}_Simple Segmentation.png"),
        ("images/img_{:03}.png", "masks/mask_{}.png"),
        ("images/5nm-{}.png", "masks/labels{:04}.png"),
        ("both/s{}.tif", "both/s{}_m.png"),
        ("both/s{}.png", "both/s{}-Mask.png"),
        ("both/img{}.png", "both/mask{}.png"),
    ],
)
def test_masks_find_their_images_by_name(tmp_path, image, mask):
    for number in (1, 2, 10, 11):
        images = png(tmp_path / image.format(number), np.full((8, 8), number, np.uint8)).parent
    for number in (2, 11, 10):
        masks = png(tmp_path / mask.format(number), np.full((8, 8), number, np.uint8)).parent

    labelled = open_labelled(images, masks)

    for stack in (labelled.images, labelled.masks):
        assert [plane[0, 0] for plane in stack] == [2, 10, 11]
    assert "only 3 of the 4" in labelled.notes[-1]


@pytest.mark.parametrize(
    ("images", "masks", "stray"),
    [
        (["1", "2"], ["0", "1"], "0"),
        (["a", "b"], ["c", "d"], "c"),
        (["1"], ["1_m", "1_mask"], "1_m"),
        (["1_SE", "1_BSE"], ["1_m"], "1_m"),
    ],
)
def test_names_that_do_not_match_are_never_paired_by_position(tmp_path, images, masks, stray):
    for folder, names in (("images", images), ("masks", masks)):
        for name in names:
            png(tmp_path / folder / f"{name}.png", SPOT)

    with pytest.raises(InvalidError, match=f"masks.{stray}.png does not match"):
        open_labelled(tmp_path / "images", tmp_path / "masks")


def test_a_stack_is_paired_by_position_if_the_counts_agree(tmp_path):
    np.save(tmp_path / "images.npy", noise(2, 8, 8))
    for number in (9, 10):
        png(tmp_path / "masks" / f"{number}.png", np.full((8, 8), number, np.uint8))

    labelled = open_labelled(tmp_path / "images.npy", tmp_path / "masks")

    assert [mask[0, 0] for mask in labelled.masks] == [9, 10]
    with pytest.raises(InvalidError, match=r"2 slices from .*images\.npy on, but 1 from"):
        open_labelled(tmp_path / "images.npy", tmp_path / "masks" / "9.png")


@pytest.mark.parametrize(("vendor", "rows"), [("fei", 50), ("fei", 44), ("zeiss", 44)])
def test_a_mask_may_include_or_leave_out_the_data_bar(tmp_path, vendor, rows):
    saved, mask, file = noise(50, 64), noise(50, 64, seed=1), tmp_path / "a.tif"
    image = fei(file, saved, (44, 64), bar=6) if vendor == "fei" else zeiss(file, saved)

    labelled = open_labelled(image, png(tmp_path / "mask.png", mask[:rows]))

    np.testing.assert_array_equal([labelled.images[0], labelled.masks[0]], [saved[:44], mask[:44]])


def test_a_mask_of_another_size_is_refused(tmp_path):
    with pytest.raises(InvalidError, match=r"mask\.png is 21 × 18, but its image image\.png is 21"):
        read_mask(png(tmp_path / "mask.png", SPOT[:-2]))


@needs_data
def test_the_particles_as_they_were_saved():
    labelled = open_labelled(DATA / "particles/images", DATA / "particles/masks")

    assert len(labelled.masks) == 8
    for image, mask in zip(labelled.images, labelled.masks, strict=True):
        assert image[mask == 255].mean() > image[mask == 0].mean() + 20
