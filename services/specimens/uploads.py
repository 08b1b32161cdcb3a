"""Image and mask files as users save them, into a specimen."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dwellwise.wire.workflow import Upload
from services.core.errors import InvalidError, TooLargeError
from services.files import Stack, colour, names, open_stack
from services.files.formats import READERS, read_planes
from services.files.labelled import TALLEST_DATA_BAR
from services.files.planes import SAME_SIZE, size_of
from services.platform.storage.scratch import scratch
from services.platform.storage.store import Caller, Store
from services.specimens.labels import classify, to_paint
from services.specimens.paint import Paint, Paintings
from services.specimens.stacks import Image, Specimens

LARGEST_FILE_BYTES = 2**31
LARGEST_DECODED_BYTES = 2**32
LONGEST_NAME_BYTES = 255  # of most file systems


class Uploads:
    def __init__(self, store: Store, specimens: Specimens, paintings: Paintings) -> None:
        self._store, self._specimens, self._paintings = store, specimens, paintings

    @contextmanager
    def receiving(self, filename: str, suffixes: Collection[str] = READERS) -> Iterator[Path]:
        """A place for the file, under the user's name for it. No refusal shows the folder."""
        if set(filename) & set("/\\:") or len(filename.encode()) > LONGEST_NAME_BYTES:
            raise InvalidError(f"{filename!r} is no plain file name; leave out its folder")
        if Path(filename).suffix.lower() not in suffixes:
            raise InvalidError(f"{filename}: its format is unknown; use {', '.join(suffixes)}")
        with scratch(self._store.location.data_dir) as folder:
            try:
                yield (file := folder / filename)
            except InvalidError as error:
                raise InvalidError(_without_folder(str(error), file)) from error

    def create(
        self,
        caller: Caller,
        file: Path,
        name: str | None,
        pixel_size_nm: float | None,
        data_bar: int | None,
    ) -> Upload:
        stack = self._fitting(open_stack(file, data_bar))
        size = pixel_size_nm or stack.pixel_size_nm
        info = self._specimens.create_from(caller, name or file.stem[:200], size, _images(stack))
        return self._reply(info.id, range(info.slices), stack)

    def append(self, id: str, file: Path, data_bar: int | None) -> Upload:
        known = self._specimens.info(id).pixel_size_nm
        stack = self._fitting(open_stack(file, data_bar))
        if (
            known
            and (size := stack.pixel_size_nm)
            and not math.isclose(size, known, rel_tol=SAME_SIZE)
        ):
            stack.note(f"its pixels are {size:g} nm, but the specimen's count as {known:g} nm")
        return self._reply(id, self._specimens.append(id, _images(stack)), stack)

    def paint(
        self,
        id: str,
        file: Path,
        first: int | None,
        targets: list[int] | None,
        background: list[int] | None,
    ) -> Upload:
        """A mask file replaces the paint of its slices: of all of them, or on a refusal of none."""
        info, planes = self._specimens.info(id), read_planes(file)
        if both := set(targets or ()) & set(background or ()):
            raise InvalidError(f"labels {sorted(both)} are both target and background")
        stack = self._fitting(Stack(file, planes, info.height, colour.labels))
        for height, width in {plane.shape for plane in planes}:
            if width != info.width or not 0 <= height - info.height <= TALLEST_DATA_BAR * height:
                raise InvalidError(
                    f"{file} is {size_of((height, width))}, but the specimen's slices are "
                    f"{size_of((info.height, info.width))}"
                )
            if height > info.height:
                stack.note(f"its bottom {height - info.height} rows count as a data bar")
        if first is None:
            first = 0 if len(stack) == info.slices else self._slice_named_like(id, file)
        if (slices := range(first, first + len(stack))).stop > info.slices:
            raise InvalidError(
                f"{file} would cover slices {first} to {slices[-1]}, but the specimen has "
                f"slices 0 to {info.slices - 1}"
            )

        def paints() -> Iterator[tuple[int, Paint]]:
            for index, mask in zip(slices, stack, strict=True):
                if not background and not mask.any():
                    stack.note("an empty mask makes its slice all background")
                paint = Paint(mask.shape)
                for block in paint.blocks():  # classifying takes many bytes a pixel
                    paint.write(block, to_paint(classify(mask[block.area], targets, background)))
                yield index, paint

        self._paintings.replace(id, paints())
        return self._reply(id, slices, stack)

    def _slice_named_like(self, id: str, file: Path) -> int:
        sources = self._specimens.first_slices(id)
        try:
            (image,) = names.pair_files([Path(each) for each in sources], [file])
        except InvalidError, IndexError:
            raise InvalidError(
                f"{file} is not named like exactly one of the specimen's image files; "
                "say which slice it labels"
            ) from None
        return sources[image.name]

    def _fitting(self, stack: Stack) -> Stack:
        size = sum(math.prod(plane.shape) * plane.dtype.itemsize for plane in stack.planes)
        if size > (most := min(LARGEST_DECODED_BYTES, self._store.room())):
            raise TooLargeError(
                f"{stack.path.name} holds {size / 1e6:.0f} MB of pixels, and there is room for "
                f"{most / 1e6:.0f} MB; send fewer slices"
            )
        return stack

    def _reply(self, id: str, slices: Sequence[int], stack: Stack) -> Upload:
        notes = [_without_folder(note, stack.path) for note in stack.notes]
        return Upload(specimen=self._specimens.info(id), slices=list(slices), notes=notes)


def _images(stack: Stack) -> Iterator[Image]:
    return (Image(stack[index], stack.path.name) for index in range(len(stack)))


def _without_folder(text: str, file: Path) -> str:
    return text.replace(str(file), file.name).replace(str(file.parent), "the upload")
