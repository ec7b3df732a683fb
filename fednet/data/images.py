"""The one image reader: any supported file, PIL image or array to an upright RGB picture."""

import io
import warnings
from functools import cache

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from fednet.base.errors import UnreadableImageError

MAX_PIXELS = 250_000_000
MAX_FILE_BYTES = 2**30
SUFFIXES = frozenset(
    [
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif"),
        *(".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm", ".pbm", ".pnm"),
    ]
)
_COMMON_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM")
_TOO_LARGE = f"more than the limit of {MAX_PIXELS // 10**6} megapixels"

# Pillow's own limit would warn about, and then refuse, the 200-megapixel photos that phones take.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@cache
def _heif_format() -> tuple[str]:
    import pi_heif

    pi_heif.register_heif_opener()
    return ("HEIF",)


def open_header(content: bytes) -> Image.Image:
    """Identify a file by its content and check its size, decoding nothing."""
    if not content:
        raise UnreadableImageError("empty file")
    formats = _COMMON_FORMATS + (_heif_format() if content[4:8] == b"ftyp" else ())
    try:
        image = Image.open(io.BytesIO(content), formats=formats)
    except Image.DecompressionBombError:
        raise UnreadableImageError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise UnreadableImageError("not an image in a supported format") from None
    except Exception as error:  # Pillow's plug-ins raise many kinds on damaged headers
        raise UnreadableImageError(f"damaged image: {error}") from error
    if image.width * image.height > MAX_PIXELS:
        raise UnreadableImageError(f"{image.width}×{image.height} is {_TOO_LARGE}")
    return image


def decode(content: bytes, min_side: int | None = None) -> Image.Image:
    """Decode a file. A large JPEG is reduced, keeping both sides at `min_side` or more."""
    image = open_header(content)
    sides = sorted(image.size)
    if min_side:
        image.draft(None, (min_side, min_side))
    reduced = sorted(image.size) != sides
    picture = to_rgb(image)
    if reduced:
        picture.info["full_size"] = tuple(sides[:: 1 if picture.width < picture.height else -1])
    return picture


def full_size(picture: Image.Image) -> tuple[int, int]:
    """The upright picture's width and height before `decode` reduced it."""
    return picture.info.get("full_size", picture.size)


def scaled_size(picture: Image.Image, scale: float) -> tuple[int, int]:
    """However thin, a strip keeps one row of pixels."""
    return max(1, round(picture.width * scale)), max(1, round(picture.height * scale))


def to_rgb(image: Image.Image) -> Image.Image:
    """An upright 8-bit RGB copy, with transparency laid over white."""
    try:
        image.load()
        image = ImageOps.exif_transpose(image)
    except Exception as error:  # as in open_header
        raise UnreadableImageError(f"damaged or truncated image: {error}") from error
    if not image.width or not image.height:
        raise UnreadableImageError("the image has no pixels")
    if image.mode.startswith("I;16"):
        image = Image.fromarray(_to_bytes(np.asarray(image).astype(np.uint16)))
    elif image.mode in ("I", "F"):
        image = Image.fromarray(_to_bytes(np.asarray(image)))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    if image.mode != "RGB":
        image = image.convert("RGB")
    image.info = {}
    return image


def from_array(array: np.ndarray) -> Image.Image:
    """Read H×W, or H×W×1, ×3 (RGB) or ×4 (RGBA)."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))) or not array.size:
        raise UnreadableImageError(f"expected an H×W, H×W×3 or H×W×4 array, got {array.shape}")
    return to_rgb(Image.fromarray(_to_bytes(array)))


def _to_bytes(values: np.ndarray) -> np.ndarray:
    """Scale to 0–255. Wider types state no range, so theirs is the smallest usual one that fits."""
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind not in "biuf" or not 0 <= values.min() <= values.max() <= 65535:
        raise UnreadableImageError("pixel values must be numbers in 0–1, 0–255 or 0–65535")
    if values.dtype == np.uint16 or values.max() > 255:
        white = 65535
    else:
        white = 1 if values.dtype.kind in "bf" and values.max() <= 1 else 255
    return np.rint(values * np.float32(255 / white)).astype(np.uint8)
