"""Images paired with their masks."""

from dataclasses import dataclass
from pathlib import Path

from services.core.errors import InvalidError
from services.files import colour
from services.files.formats import READERS, mrc
from services.files.pairs import pair_planes
from services.files.planes import Plane, size_of
from services.files.stack import Stack, grey_stack

TALLEST_DATA_BAR = 0.2  # of the image's height


@dataclass(frozen=True)
class Labelled:
    """The slices that have a mask. `masks[i]` labels `images[i]`, and has its shape."""

    images: Stack
    masks: Stack

    @property
    def notes(self) -> list[str]:
        return self.images.notes + self.masks.notes


def open_labelled(images: Path | str, masks: Path | str, data_bar: int | None = None) -> Labelled:
    """Pair two folders by name, and anything else by position. Both may name one folder."""
    images, masks = Path(images), Path(masks)
    image_planes, mask_planes, notes = pair_planes(images, masks)
    if data_bar is None and (data_bar := _bar_cropped_from(mask_planes[0], image_planes[0])):
        notes.append(f"the images' bottom {data_bar} rows have no mask, and count as a data bar")
    if _is_mrc(image_planes[0]) != _is_mrc(mask_planes[0]):
        notes.append("MRC rows are read in the file's order; check that the masks are not flipped")
    stack = grey_stack(images, image_planes, data_bar)
    for image, mask in zip(image_planes, mask_planes, strict=True):
        if mask.shape not in (image.shape, (stack.height, stack.width)):
            raise InvalidError(
                f"{mask.file} is {size_of(mask.shape)}, but its image {image.file.name} is "
                f"{size_of((stack.height, stack.width))}; if a data bar is the difference, "
                "give its height with --data-bar ROWS"
            )
    labelled = Labelled(stack, Stack(masks, mask_planes, stack.height, colour.labels))
    for note in notes:
        labelled.masks.note(note)
    return labelled


def _bar_cropped_from(mask: Plane, image: Plane) -> int | None:
    """Zeiss draws its bar over the image, and a mask that stops short of it tells its height."""
    missing = image.shape[0] - mask.shape[0]
    fits = 0 < missing <= TALLEST_DATA_BAR * image.shape[0] and mask.shape[1] == image.shape[1]
    return missing if fits and image.header.data_bar is None else None


def _is_mrc(plane: Plane) -> bool:
    return READERS.get(plane.file.suffix.lower()) is mrc.read
