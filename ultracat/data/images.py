"""A picture in a question or a message. It is known by its content."""

import base64
import contextlib
import hashlib
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import PIL.Image

MOST_BYTES = 20 * 2**20
MOST_PIXELS = 50_000_000
_THUMBNAIL_SIDE = 720
# These are the formats that the APIs take. No other decoder ever sees a stranger's bytes.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
_DATA_URL = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)
_TOO_MANY_PIXELS = f"is over the limit of {MOST_PIXELS:,} pixels"


@dataclass(frozen=True, slots=True, init=False)
class Image:
    """A picture, with its `content`, `url` and `pixels()`. A ValueError's message continues "the image ..."."""

    sha256: str
    media_type: str
    width: int
    height: int
    # orjson passes over this name, so cache keys, digests and run folders hold the digest and not the bytes.
    _content: bytes = field(repr=False, compare=False)

    def __init__(self, content: bytes | str) -> None:
        """Takes a file's bytes or a data URL."""
        if isinstance(content, str):
            content = _decoded(content)
        if len(content) > MOST_BYTES:
            raise ValueError(f"is over the limit of {MOST_BYTES >> 20} MiB")
        with _opened(content) as picture:
            # A camera's MPO file is a JPEG with more after it.
            kind, (width, height) = str(picture.format).lower().replace("mpo", "jpeg"), picture.size
        if width * height > MOST_PIXELS:
            raise ValueError(_TOO_MANY_PIXELS)
        values = hashlib.sha256(content).hexdigest(), f"image/{kind}", width, height, content
        for name, value in zip(self.__slots__, values, strict=True):
            object.__setattr__(self, name, value)

    def __str__(self) -> str:
        return f"[image {self.width}x{self.height}]"

    @property
    def content(self) -> bytes:
        return self._content

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self._content).decode()}"

    def check(self) -> None:
        """Finds damage beyond the header, more cheaply than by decoding all of it."""
        with _opened(self._content) as picture:
            if picture.format == "PNG":
                picture.verify()
            else:
                picture.draft(None, (1, 1))
                picture.load()

    def pixels(self) -> "PIL.Image.Image":
        """Decodes the image as a viewer shows it: upright, in RGB, and on white where it is transparent."""
        import PIL.Image
        import PIL.ImageOps

        with _opened(self._content) as picture:
            upright = PIL.ImageOps.exif_transpose(picture)
            if upright.mode.startswith("I"):
                # Converting 16 bits would clip nearly every grey to white.
                upright = upright.point(lambda grey: grey / 257).convert("L")
            if upright.has_transparency_data:
                white = PIL.Image.new("RGBA", upright.size, "white")
                upright = PIL.Image.alpha_composite(white, upright.convert("RGBA"))
            return upright.convert("RGB")

    def thumbnail_url(self) -> str:
        """Returns a data URL of a small copy, or nothing if the image cannot be decoded."""
        try:
            picture, content = self.pixels(), io.BytesIO()
        except ValueError:
            return ""
        picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
        picture.save(content, "WEBP", quality=70, method=1)
        return Image(content.getvalue()).url


def _decoded(url: str) -> bytes:
    if not (start := _DATA_URL.match(url)):
        raise ValueError("must be a data URL in base64, as no address is fetched and no file is read")
    try:
        return base64.b64decode("".join(url[start.end() :].split()), validate=True)
    except ValueError:
        raise ValueError("is a data URL whose base64 is damaged") from None


@contextlib.contextmanager
def _opened(content: bytes) -> "Iterator[PIL.Image.Image]":
    import PIL.Image

    try:
        with PIL.Image.open(io.BytesIO(content), formats=_FORMATS) as picture:
            yield picture
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning):
        raise ValueError(_TOO_MANY_PIXELS) from None
    except PIL.UnidentifiedImageError:
        raise ValueError("is no PNG, JPEG, WebP or GIF") from None
    # Decoders raise errors of many kinds.
    except Exception as error:
        raise ValueError(f"is damaged ({error})") from None
