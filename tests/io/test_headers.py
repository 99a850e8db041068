"""Small files whose headers declare too much are refused before memory is reserved for them."""

import gzip
import io
import re
import resource
import struct
from pathlib import Path

import numpy as np
import pytest

from gpgrid_jax.errors import InputError
from gpgrid_jax.io.formats.catalogue import SUFFIXES, suffix_of
from gpgrid_jax.io.images import read_image

nibabel, mrcfile, fits, zarr = map(pytest.importorskip, ["nibabel", "mrcfile", "astropy.io.fits", "zarr"])

VOLUME = np.ones((4, 5, 6), np.float32)
LARGEST = 2**31 - 16
STATUS = Path("/proc/self/status")


@pytest.fixture
def refusal(tmp_path):
    """Reads a file with 200 MB of address space to spare, and gives the error."""
    if not STATUS.exists():
        pytest.skip("the cap needs Linux")

    def read(name, content=None):
        SUFFIXES[suffix_of(Path(name))].module()  # loading a library takes address space too
        if content is not None:
            (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        limits = resource.getrlimit(resource.RLIMIT_AS)
        used = 1024 * int(re.search(r"VmSize:\s*(\d+)", STATUS.read_text())[1])
        resource.setrlimit(resource.RLIMIT_AS, (used + 200 * 2**20, limits[1]))
        try:
            with pytest.raises(InputError, match=rf"{name}: [^\n]+$") as error:
                read_image(tmp_path / name)
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)
        return str(error.value)

    return read


def patched(content, layout, offset, *values):
    content = bytearray(content)
    struct.pack_into(layout, content, offset, *values)
    return bytes(content)


def with_card(content, key, value):
    """The last card with this key gets this value."""
    at = content.rindex(key.ljust(8).encode() + b"=")
    return content[: at + 10] + b"%20d" % value + content[at + 30 :]


def fits_bytes(*units):
    fits.HDUList(list(units)).writeto(file := io.BytesIO())
    return file.getvalue()


def mrc_bytes(folder):
    mrcfile.write(folder / "small.mrc", VOLUME)
    return (folder / "small.mrc").read_bytes()


def cube(name, side, folder):
    if "nii" in name:
        kind, layout, at = ("Nifti2Image", "<3q", 24) if "2" in name else ("Nifti1Image", "<3h", 42)
        return patched(getattr(nibabel, kind)(VOLUME, np.eye(4)).to_bytes(), layout, at, *[side] * 3)
    if "mrc" in name:
        return patched(mrc_bytes(folder), "<3i", 0, *[side] * 3)
    if "fits" in name:
        cards = {"SIMPLE": True, "BITPIX": -64, "NAXIS": 3} | {f"NAXIS{n}": side for n in (1, 2, 3)}
        return fits.Header(cards).tostring().encode()
    header = {"descr": "<f8", "fortran_order": False, "shape": (side,) * 3}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


@pytest.mark.parametrize(
    "name", ["a.nii", "2.nii", "a.nii.gz", "a.mrc", "a.mrc.gz", "a.fits", "a.fits.gz", "a.npy"]
)
@pytest.mark.parametrize(("side", "cause"), [(9000, "values is over the limit"), (990, "is cut short")])
def test_volumes(refusal, tmp_path, name, side, cause):
    assert cause in refusal(name, cube(name, side, tmp_path))


@pytest.mark.parametrize("kind", ["P1", "P2", "P3", "P4", "P5", "P6", "PF"])
@pytest.mark.parametrize(("side", "cause"), [(90_000, "pixels is over the limit"), (15_000, "is damaged")])
def test_netpbm(refusal, kind, side, cause):
    top = {"P1": "", "P4": "", "PF": "-1.0\n"}.get(kind, "65535\n")
    assert cause in refusal("a.pnm", f"{kind}\n{side} {side}\n{top}1 1 1 1 ".encode())


@pytest.mark.parametrize("wrapper", ["", ".gz"])
def test_extended_headers(refusal, tmp_path, wrapper):
    assert "is cut short" in refusal(f"a.mrc{wrapper}", patched(mrc_bytes(tmp_path), "<i", 92, LARGEST))
    header = patched(nibabel.Nifti1Image(VOLUME, np.eye(4)).to_bytes(), "<f", 108, 2.0**32)
    assert "extension" in refusal(f"a.nii{wrapper}", patched(header, "<B3xii", 348, 1, LARGEST, 6))
    if not wrapper:
        assert "header" in refusal("a.npy", b"\x93NUMPY\x02\0" + struct.pack("<I", LARGEST))


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("NAXIS", "999"),
        ("TFIELDS", "999"),
        ("ZNAXIS", "999"),
        ("PCOUNT", "cut short"),
        ("ZNAXIS1", "a plane"),
    ],
)
def test_fits_extensions(refusal, key, cause):
    content = fits_bytes(fits.PrimaryHDU(VOLUME), fits.CompImageHDU(np.ones((20, 20), np.int32)))
    assert cause in refusal("a.fits", with_card(content, key, 900_000_000))


def test_a_gzipped_fits_file_is_not_unzipped_again_for_each_image(tmp_path, monkeypatch):
    images = [fits.ImageHDU(np.full((80, 80), n, np.float32)) for n in range(20)]
    (tmp_path / "a.fits.gz").write_bytes(gzip.compress(fits_bytes(fits.PrimaryHDU(), *images)))
    rewinds, rewind = [], gzip._GzipReader._rewind
    monkeypatch.setattr(gzip._GzipReader, "_rewind", lambda reader: rewinds.append(rewind(reader)))
    assert [picture.stored[0, 0] for picture in read_image(tmp_path / "a.fits.gz").pictures] == [*range(20)]
    assert len(rewinds) < 3


@pytest.mark.parametrize(
    ("layout", "limit"),
    [
        ({"shape": (9000,) * 3, "chunks": (64,) * 3}, "a file"),
        ({"shape": (10**6,) * 3, "chunks": (64,) * 3}, "a store"),
        ({"shape": (8, 8), "chunks": (10**5,) * 2}, "a chunk"),
        ({"shape": (8, 8), "chunks": (1, 1), "shards": (10**5,) * 2}, "a shard"),
        ({"shape": (2, 10**12), "chunks": (2, 4096)}, "an axis"),
        ({"shape": (990,) * 3, "chunks": (1, 1, 1)}, "chunks of under"),
    ],
)
def test_zarr(refusal, tmp_path, layout, limit):
    zarr.create_array(tmp_path / "a.zarr", dtype="f8", **layout)
    assert limit in refusal("a.zarr")


@pytest.mark.parametrize(("name", "cause"), [("far_tile", "a plane"), ("far_plane", "cut short")])
def test_czi(refusal, name, cause):
    assert cause in refusal("a.czi", (Path(__file__).parent / "czi" / f"{name}.czi").read_bytes())


@pytest.mark.parametrize(("frames", "cause"), [(10**6, "over the limit"), (30_000, "is damaged")])
def test_lif(refusal, shared, frames, cause):
    pytest.importorskip("liffile")
    content = (shared / "science-formats/testdata_2channel_xz.lif").read_bytes()
    end = 13 + 2 * struct.unpack_from("<i", content, 9)[0]
    xml = content[13:end].decode("utf-16le").replace('Elements="20"', f'Elements="{frames}"', 1)
    start = struct.pack("<iiBi", 0x70, 2 * len(xml) + 5, 0x2A, len(xml))
    assert cause in refusal("a.lif", start + xml.encode("utf-16le") + content[end:])
    assert "is damaged" in refusal("a.lif", patched(content, "<iBi", 4, 2**31 - 1, 0x2A, 2**30 - 3))


@pytest.mark.parametrize(("side", "cause"), [(90_000, "over the limit"), (1500, "is damaged")])
def test_nd2(refusal, shared, side, cause):
    pytest.importorskip("nd2")
    content = (shared / "science-formats/cluster.nd2").read_bytes()
    keys = b"|".join(f"{key}\0".encode("utf-16le") for key in ("uiWidth", "uiHeight"))
    content = re.sub(b"(?s)(%s)...." % keys, lambda found: found[1] + struct.pack("<I", side), content)
    assert cause in refusal("a.nd2", content)
