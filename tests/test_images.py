import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from samples import save, stripes

from fednet.base.errors import UnreadableImageError
from fednet.data.samples import identify

PICTURE = stripes(2, 0, noise=0)


def read(source, min_side=None):
    return np.asarray(identify([source])[0].read(min_side)).astype(int)


@pytest.mark.parametrize(
    ("name", "kind", "tolerance"),
    [
        ("a.JPG", "JPEG", 3),
        ("a.webp", "WEBP", 3),
        ("a.avif", "AVIF", 3),
        ("a.tiff", "TIFF", 0),
        ("a.bmp", "BMP", 0),
        ("a.gif", "GIF", 2),
        ("a.ppm", "PPM", 0),
        ("png_inside.jpg", "PNG", 0),
    ],
)
def test_formats_give_the_picture(tmp_path, name, kind, tolerance):
    path = (
        save(PICTURE, tmp_path / name, format=kind, quality=95)
        if kind != "TIFF"
        else save(PICTURE, tmp_path / name)
    )
    assert abs(read(path) - np.asarray(PICTURE)).mean() <= tolerance


def test_heic_gives_the_picture(tmp_path):
    writer = pytest.importorskip("pillow_heif")
    writer.from_pillow(PICTURE).save(tmp_path / "a.heic", quality=95)
    assert abs(read(tmp_path / "a.heic") - np.asarray(PICTURE)).mean() < 4


@pytest.mark.parametrize(("mode", "name"), [("P", "a.png"), ("RGBA", "a.png"), ("CMYK", "a.jpg")])
def test_modes_give_the_rgb_picture(tmp_path, mode, name):
    converted = PICTURE.quantize() if mode == "P" else PICTURE.convert(mode)
    assert abs(read(save(converted, tmp_path / name, quality=95)) - np.asarray(PICTURE)).mean() < 2


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.pgm"])
def test_16_bit_grey_is_scaled(tmp_path, name):
    grey = np.asarray(PICTURE.convert("L"))
    deep = Image.fromarray(grey.astype(np.uint16) * 257)
    assert (read(save(deep, tmp_path / name)) == grey[..., None]).all()


def test_transparency_is_laid_over_white(tmp_path):
    hidden_red = Image.new("RGBA", (4, 4), (255, 0, 0, 0))
    assert (read(save(hidden_red, tmp_path / "a.png")) == 255).all()
    palette = Image.new("P", (4, 4))
    assert (read(save(palette, tmp_path / "b.png", transparency=0)) == 255).all()


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tiff", "a.webp"])
@pytest.mark.parametrize(("tag", "stored"), [(3, 180), (6, 90), (8, 270)])
def test_exif_rotation_is_undone(tmp_path, name, tag, stored):
    exif = Image.Exif()
    exif[0x0112] = tag
    path = save(PICTURE.rotate(stored, expand=True), tmp_path / name, exif=exif)
    assert abs(read(path) - np.asarray(PICTURE)).mean() < 5
    assert abs(read(Image.open(path)) - np.asarray(PICTURE)).mean() < 5


def test_large_jpeg_is_decoded_reduced(tmp_path):
    path = save(PICTURE.resize((8000, 6000), Image.Resampling.NEAREST), tmp_path / "a.jpg")
    assert read(path, 320).shape == (750, 1000, 3)


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    content = io.BytesIO()
    PICTURE.save(content, "PNG")
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + content.getvalue()[24:29]
    forged = content.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header))
    (tmp_path / "a.png").write_bytes(forged + content.getvalue()[33:])
    with pytest.raises(UnreadableImageError, match=r"20000×20000 .* 250 megapixels"):
        read(tmp_path / "a.png")


def test_bad_files_give_their_cause(tmp_path):
    whole = save(stripes(0, 0, (200, 200)), tmp_path / "whole.jpg").read_bytes()
    for content, cause in [(b"", "empty"), (b"text", "not an image"), (whole[:2000], "truncated")]:
        (tmp_path / "a.jpg").write_bytes(content)
        with pytest.raises(UnreadableImageError, match=cause):
            read(tmp_path / "a.jpg")
    with pytest.raises(UnreadableImageError, match="No such file"):
        read(tmp_path / "absent.jpg")


def test_arrays_of_any_usual_range_agree():
    pixels = np.asarray(PICTURE)
    for array in (
        pixels / 255,
        pixels.astype(float),
        pixels.astype(int),
        pixels.astype("u2") * 257,
    ):
        assert (read(array) == pixels).all()
    for bad in (np.zeros(9), np.zeros((3, 9, 9)), np.full((9, 9), np.nan), -np.ones((9, 9))):
        with pytest.raises(UnreadableImageError):
            read(bad)


def test_a_file_that_changes_after_hashing_is_not_read(tmp_path):
    (sample,) = identify([save(PICTURE, tmp_path / "a.png")])
    save(stripes(0, 0), tmp_path / "a.png")
    with pytest.raises(UnreadableImageError, match="changed"):
        sample.read()


def test_misnamed_sun_images_read(data):
    for path in (data / "odd_images").iterdir():
        assert (read(path) == np.asarray(Image.open(path).convert("RGB"))).all()
