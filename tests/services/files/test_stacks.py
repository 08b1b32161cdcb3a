import struct
import zlib

import imagecodecs
import mrcfile
import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from services.core.errors import InvalidError
from services.files import open_stack
from tests.support.files import DATA, fei, needs_data, noise, png, zeiss


def tiff(name="a.tif", **options):
    def write(folder, stack):
        tifffile.imwrite(folder / name, stack, photometric="minisblack", **options)
        return folder / name

    return write


def page_by_page(**options):
    def write(folder, stack):
        with tifffile.TiffWriter(folder / "a.tif") as file:
            for index, plane in enumerate(stack):
                file.write(plane, compression="zlib" if index % 2 else None, **options)
        return folder / "a.tif"

    return write


def tiff_folder(folder, stack):
    for index, plane in enumerate(stack):
        tifffile.imwrite(folder / f"s{index + 8}.TIF", plane)
    (folder / "Thumbs.db").write_bytes(b"junk")
    (folder / "._s8.TIF").write_bytes(b"junk")
    return folder


def npy(folder, stack):
    np.save(folder / "a.npy", np.asfortranarray(stack))
    return folder / "a.npy"


def mrc(folder, stack):
    mrcfile.write(folder / "a.mrc", stack)
    return folder / "a.mrc"


def plain_zarr(folder, stack):
    zarr.save_array(folder / "a.zarr", stack)
    return folder / "a.zarr"


WRITERS = {
    "plain": tiff(metadata=None),
    "big": tiff("a.btf", bigtiff=True),
    "lzw": tiff(compression="lzw"),
    "tiled": tiff(compression="zstd", tile=(16, 16)),
    "big-endian": tiff(byteorder=">"),
    "imagej": tiff(imagej=True, metadata={"axes": "ZYX"}),
    "imagej above 4 GB": tiff(imagej=True, truncate=True, byteorder=">"),
    "ome": tiff("a.ome.tif", metadata={"axes": "ZYX"}),
    "appended": page_by_page(),
    "appended, plain": page_by_page(metadata=None),
    "folder": tiff_folder,
    "npy": npy,
    "mrc": mrc,
    "zarr": plain_zarr,
}


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=6, deadline=None, derandomize=True, database=None)
@given(
    shape=st.tuples(st.integers(1, 6), st.integers(2, 40), st.integers(5, 40)),
    dtype=st.sampled_from([np.uint8, np.uint16, np.float32]),
)
def test_a_stack_is_read_as_it_was_written(tmp_path_factory, form, shape, dtype):
    written = noise(*shape, dtype=dtype)

    stack = open_stack(WRITERS[form](tmp_path_factory.mktemp("stack"), written))

    assert (len(stack), stack.height, stack.width, stack.pixel_size_nm) == (*shape, None)
    np.testing.assert_array_equal(list(stack), written)
    assert stack[-1].dtype.isnative


@pytest.mark.parametrize("form", [form for form in WRITERS if form not in ("folder", "zarr")])
@settings(
    max_examples=15,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(kept=st.floats(0, 0.999))
def test_a_cut_file_is_refused_or_still_whole(tmp_path_factory, form, kept):
    written = noise(5, 32, 32)
    file = WRITERS[form](tmp_path_factory.mktemp("cut"), written)
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])

    try:
        outcome = list(open_stack(file))
    except InvalidError as error:
        outcome = str(error)
    assert file.name in outcome if isinstance(outcome, str) else np.array_equal(outcome, written)


def test_grey_survives_every_way_of_storing_it(tmp_path):
    grey, deep = noise(20, 30), noise(20, 30, dtype=np.uint16)
    order = np.random.default_rng(1).permutation(256).astype(np.uint8)
    indices, table = np.argsort(order).astype(np.uint8)[grey], np.stack([order] * 3)
    png(tmp_path / "1.png", np.dstack([grey] * 3))
    png(tmp_path / "2.PNG", np.dstack([grey] * 3 + [np.full_like(grey, 255)]))
    png(tmp_path / "3.png", indices, table.T)
    png(tmp_path / "4.bmp", grey)
    tifffile.imwrite(tmp_path / "5.tif", indices, colormap=table.astype(np.uint16) * 257)
    tifffile.imwrite(tmp_path / "6.tif", np.stack([grey] * 3), photometric="rgb", planarconfig=2)
    tifffile.imwrite(tmp_path / "7.tif", ~grey, photometric="miniswhite")
    np.save(tmp_path / "8.npy", np.dstack([grey] * 3))
    png(tmp_path / "deep" / "1.png", deep)
    (tmp_path / "deep" / "2.png").write_bytes(imagecodecs.png_encode(np.dstack([deep] * 3)))

    np.testing.assert_array_equal(list(open_stack(tmp_path)), [grey] * 8)
    np.testing.assert_array_equal(list(open_stack(tmp_path / "deep")), [deep] * 2)


def test_three_slices_that_were_stored_as_colour_planes_are_slices(tmp_path):
    written = noise(3, 20, 30)
    tifffile.imwrite(tmp_path / "a.tif", written, photometric="rgb", planarconfig="separate")

    stack = open_stack(tmp_path / "a.tif")

    np.testing.assert_array_equal(list(stack), written)
    assert "read as slices" in stack.notes[0]


def test_a_coloured_ruler_is_noted_and_a_colour_picture_refused(tmp_path):
    ruled = np.dstack([noise(40, 30)] * 3)
    ruled[0] = 0, 255, 0
    stack = open_stack(png(tmp_path / "ruled.png", ruled))

    np.testing.assert_array_equal(stack[0], ruled[..., 0])
    assert "annotations" in stack.notes[0]
    with pytest.raises(InvalidError, match=r"photo\.png: 100% of its pixels are coloured"):
        open_stack(png(tmp_path / "photo.png", noise(20, 30, 3)))[0]


def test_masks_and_thumbnails_are_not_slices(tmp_path):
    with tifffile.TiffWriter(tmp_path / "1.tif") as file:
        file.write(noise(40, 60), metadata=None)
        file.write(noise(7, 9), subfiletype=1, metadata=None)
    png(tmp_path / "1_m.png", np.zeros((40, 60), np.uint8))

    stack = open_stack(tmp_path)

    np.testing.assert_array_equal(list(stack), noise(1, 40, 60))
    assert "1_m.png" in stack.notes[0]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"imagej": True, "resolution": (200, 200), "metadata": {"unit": "micron"}}, 5),
        ({"imagej": True, "resolution": (200, 200), "metadata": {"unit": "\\u00B5m"}}, 5),
        ({"imagej": True, "resolution": (0.25, 0.25), "metadata": {"unit": "nm"}}, 4),
        ({"imagej": True, "resolution": (1, 1), "metadata": {"unit": "pixel"}}, None),
        ({"imagej": True, "resolution": (72, 72), "metadata": {"unit": "inch"}}, None),
        ({"imagej": True, "resolution": (200, 100), "metadata": {"unit": "um"}}, None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.004, "PhysicalSizeY": 0.004}}, 4),
        ({"ome": True, "metadata": {"PhysicalSizeX": 35, "PhysicalSizeXUnit": "Å"}}, 3.5),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
    ],
)
def test_a_tiff_s_pixel_size_is_read_and_never_guessed(tmp_path, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", noise(20, 30), **options)

    assert open_stack(tmp_path / "a.tif").pixel_size_nm == expected


@pytest.mark.parametrize(("angstroms", "expected"), [(45, 4.5), (0, None), (1, None)])
def test_an_mrc_s_pixel_size(tmp_path, angstroms, expected):
    mrcfile.write(tmp_path / "a.mrc", noise(2, 20, 30), voxel_size=angstroms)

    assert open_stack(tmp_path / "a.mrc").pixel_size_nm == expected


@pytest.mark.parametrize(("flags", "dtype"), [(0, np.uint8), (1, np.int8)])
def test_imod_says_whether_its_bytes_are_signed(tmp_path, flags, dtype):
    written = noise(1, 20, 30).view(dtype)
    mrcfile.write(tmp_path / "a.mrc", written.view(np.int8))
    with (tmp_path / "a.mrc").open("r+b") as file:
        file.seek(152)
        file.write(struct.pack("<ii", 1146047817, flags))

    np.testing.assert_array_equal(open_stack(tmp_path / "a.mrc")[0], written[0])


def test_ome_zarr_0_4_with_five_axes(tmp_path):
    written = noise(1, 1, 3, 20, 30)
    axes = [{"name": "t"}, {"name": "c"}, *({"name": n, "unit": "micrometer"} for n in "zyx")]
    steps = [{"type": "scale", "scale": [1, 1, 0.05, 0.004, 0.004]}]
    multiscale = {
        "axes": axes,
        "datasets": [{"path": "s0", "coordinateTransformations": steps}],
        "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1, 2, 2]}],
    }
    root = zarr.create_group(
        tmp_path / "a", zarr_format=2, attributes={"multiscales": [multiscale]}
    )
    root.create_array("s0", data=written)

    stack = open_stack(tmp_path / "a")

    np.testing.assert_array_equal(list(stack), written[0, 0])
    assert stack.pixel_size_nm == 8


def test_an_fei_data_bar_is_left_out_once(tmp_path):
    saved = noise(50, 64)

    whole = open_stack(fei(tmp_path / "whole.tif", saved, (44, 64), bar=6))
    cropped = open_stack(fei(tmp_path / "cropped.tif", saved[:44], (44, 64), bar=6))
    resized = open_stack(fei(tmp_path / "resized.tif", saved[::2, ::2], (44, 64), bar=6))

    np.testing.assert_array_equal([whole[0], cropped[0]], [saved[:44]] * 2)
    assert (whole.pixel_size_nm, cropped.pixel_size_nm, resized.pixel_size_nm) == (5, 5, None)
    assert open_stack(tmp_path / "whole.tif", data_bar=0).height == 50


def test_a_zeiss_pixel_size_is_that_of_the_stored_image(tmp_path):
    named = "AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 1.250 µm\r\n"

    old = open_stack(zeiss(tmp_path / "old.tif", noise(20, 256)))
    new = open_stack(zeiss(tmp_path / "new.tif", noise(20, 256), named))

    assert (old.pixel_size_nm, new.pixel_size_nm) == (8, 1250)
    assert "--data-bar" in old.notes[0]


def test_files_of_differing_pixel_size_give_none(tmp_path):
    fei(tmp_path / "1.tif", noise(20, 30), (20, 30), pixel_m=5e-9)
    fei(tmp_path / "2.tif", noise(20, 30), (20, 30), pixel_m=8e-9)

    stack = open_stack(tmp_path)

    assert stack.pixel_size_nm is None
    assert "1.tif gives 5 nm and 2.tif gives 8 nm" in stack.notes[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no images"),
        ({"1.npy": noise(9, 9), "2.npy": noise(9, 8)}, r"2\.npy holds a slice of 8 × 9"),
        ({"1.npy": noise(9, 9), "2.npy": noise(9, 9, dtype="u2")}, r"2\.npy holds uint16"),
        ({"1.npy": noise(9, 9), "1.tif": noise(9, 9)}, "seem to be one slice"),
        ({"1.npy": noise(9)}, "is no image"),
        ({"1.npy": noise(0, 9, 9)}, "0 slices"),
        ({"1.npy": noise(9, 9, dtype=complex)}, "complex128"),
        ({"1.npy": np.full((9, 9), np.nan)}, r"1\.npy: the image holds NaN"),
        ({"1.npy": np.full((9, 9), None)}, r"1\.npy cannot be read"),
        ({"1.tif": noise(5, 2, 9, 9)}, "several axes"),
    ],
)
def test_a_refusal_names_its_cause(tmp_path, files, message):
    for name, values in files.items():
        (np.save if name.endswith("npy") else tifffile.imwrite)(tmp_path / name, values)

    with pytest.raises(InvalidError, match=message):
        list(open_stack(tmp_path))


def test_an_absurd_size_is_refused_on_the_header_s_word(tmp_path):
    def claiming(width, height):
        data = bytearray(png(tmp_path / "a.png", noise(4, 4)).read_bytes())
        data[16:24] = struct.pack(">II", width, height)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
        (tmp_path / "a.png").write_bytes(data)
        return tmp_path / "a.png"

    assert open_stack(claiming(16_384, 12_288)).width == 16_384
    with pytest.raises(InvalidError, match="30000 × 30000 is too large"):
        open_stack(claiming(30_000, 30_000))


def test_a_one_bit_image_becomes_numbers(tmp_path):
    Image.fromarray(np.eye(8, dtype=bool)).save(tmp_path / "a.png")

    np.testing.assert_array_equal(
        open_stack(tmp_path / "a.png")[0], np.eye(8, dtype="u1"), strict=True
    )


@needs_data
@pytest.mark.parametrize(
    ("name", "shape", "pixel_size_nm"),
    [
        ("vendor-files/FEI-Helios-Ebeam-16bits.tif", (1, 442, 512), 3372.4),
        ("vendor-files/SEM_Image-SliceImage-001.tif", (1, 1024, 1536), 385.417),
        ("vendor-files/HAADFscan.mrc", (1, 16, 16), 5.679),
        ("vendor-files/test_loading_image_saved_with_imageJ_stack.tif", (2, 68, 68), 168.67),
        ("vendor-files/test_tiff_Zeiss_SEM_512pix.tif", (1, 384, 512), 5965 / 512),
        ("particles/images", (8, 768, 1024), 7.344),
        ("dwell-pairs/100ns", (5, 442, 512), 5.828),
    ],
)
def test_files_from_real_instruments(name, shape, pixel_size_nm):
    stack = open_stack(DATA / name)

    assert np.shape(list(stack)) == shape
    assert stack.pixel_size_nm == pytest.approx(pixel_size_nm, rel=1e-4)


@pytest.mark.parametrize("channels", [1, 2])
def test_a_folder_of_linked_ome_files_gives_each_plane_once(tmp_path, channels):
    written = noise(4, 20, 30)
    links = "".join(
        f'<TiffData FirstZ="{n // channels}" FirstC="{n % channels}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{n}.ome.tif">urn:uuid:{n}</UUID></TiffData>'
        for n in range(4)
    )
    for n, plane in enumerate(written):
        xml = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{n}"><Image><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="30" '
            f'SizeY="20" SizeZ="{4 // channels}" SizeC="{channels}" SizeT="1" '
            f'PhysicalSizeX="0.005">{"<Channel/>" * channels}{links}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{n}.ome.tif", plane, description=xml, metadata=None)

    if channels == 1:
        np.testing.assert_array_equal(list(open_stack(tmp_path)), written)
        assert open_stack(tmp_path).pixel_size_nm == 5
    else:
        with pytest.raises(InvalidError, match="Z = 2 and C = 2"):
            open_stack(tmp_path)
