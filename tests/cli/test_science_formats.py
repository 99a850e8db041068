"""The sciences' own formats, as their own libraries read them before and after."""

import gzip
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

import gpgrid_jax as gg
from gpgrid_jax.io.images import read_image

nibabel, mrcfile, fits, zarr = map(pytest.importorskip, ["nibabel", "mrcfile", "astropy.io.fits", "zarr"])

VOLUME = np.random.default_rng(0).integers(100, 900, (4, 10, 12)).astype(np.int16)
SAME, QUICK = ("--noise-std", 0), ("--method", "mean", "--noise-std", 10)
CZI = Path(__file__).parents[1] / "io" / "czi"
AFFINE = np.array([[0, -2, 0, 10], [1.5, 0, 0, -4], [0, 0, 3, 7], [0, 0, 0, 1]])


def smoothed(values):
    return gg.denoise(values, "mean").denoised


def ome(path):
    with tifffile.TiffFile(path) as file:
        images = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
        images = images if isinstance(images, list) else [images]
        return [(s.axes, s.asarray(), image["Pixels"]) for s, image in zip(file.series, images, strict=True)]


@pytest.mark.parametrize(("kind", "suffix"), [("Nifti1Image", ".nii.gz"), ("Nifti2Image", ".nii")])
def test_nifti_keeps_its_scale_and_both_affines(command, kind, suffix):
    source = getattr(nibabel, kind)(VOLUME.T, AFFINE)
    source.set_qform(np.diag([1.5, 2, 3, 1]), 1)
    source.header.set_slope_inter(0.37, -5)
    source.to_filename(f"in{suffix}")
    before = nibabel.load(f"in{suffix}")
    assert command("denoise", f"in{suffix}", *SAME, "--uncertainty")[0] == 0
    assert (
        command("denoise", f"in{suffix}", *QUICK, "--axes", "yx", "-o", f"out{suffix}", "--dtype", "float32")[
            0
        ]
        == 0
    )
    same, errors, floats = (nibabel.load(name + suffix) for name in ("in.denoised", "in.denoised.std", "out"))
    np.testing.assert_array_equal(same.get_fdata(), before.get_fdata())
    np.testing.assert_allclose(floats.get_fdata().T, smoothed(before.get_fdata().T), rtol=1e-5)
    assert same.get_data_dtype() == np.int16 and b"gpgrid" in same.header.extensions[0].content
    for result in (same, errors, floats):
        assert type(result) is type(before)
        np.testing.assert_array_equal([result.get_sform(), result.get_qform()], [AFFINE, before.get_qform()])


@pytest.mark.parametrize("suffix", [".fits", ".fits.gz"])
def test_fits_keeps_headers_tables_and_flags(command, suffix):
    plane = VOLUME[0]
    units = [
        fits.PrimaryHDU(header=fits.Header({"TELESCOP": "T"})),
        fits.ImageHDU(plane.astype(np.uint16) + 40000, fits.Header({"CRVAL1": 7.5, "DATAMAX": 9}), "SCI"),
        fits.ImageHDU(plane, name="DQ"),
        fits.CompImageHDU(plane, name="CCD2"),
        fits.ImageHDU(plane, fits.Header({"BLANK": int(plane[3, 3])}), "CCD3"),
        fits.BinTableHDU.from_columns([fits.Column("a", "I", array=np.uint16([1, 60000]), bzero=2**15)]),
    ]
    units[4].header["BSCALE"] = 0.5
    fits.HDUList(units).writeto(f"in{suffix}", checksum=True)
    assert command("denoise", f"in{suffix}", *QUICK)[0] == 0
    with fits.open(f"in{suffix}") as before, fits.open(f"in.denoised{suffix}", checksum=True) as after:
        assert [unit.name for unit in after] == [unit.name for unit in before]
        assert all(unit.verify_checksum() == 1 for unit in after[:4])
        for name in ("SCI", "CCD2", "CCD3"):
            np.testing.assert_allclose(after[name].data, smoothed(before[name].data), atol=0.51)
        assert after["SCI"].data.dtype == np.uint16 and np.isnan(after["CCD3"].data[3, 3])
        np.testing.assert_array_equal(after["DQ"].data, plane)
        assert after[-1].data["a"].tolist() == [1, 60000]
        header = after["SCI"].header
        assert (after[0].header["TELESCOP"], header["CRVAL1"], header.get("DATAMAX")) == ("T", 7.5, None)
        assert "gpgrid" in header["HISTORY"][0]


@pytest.mark.parametrize(("order", "suffix"), [("<", ".mrc"), (">", ".map.gz")])
def test_mrc_keeps_its_header_and_has_true_statistics(command, order, suffix):
    with mrcfile.new(f"in{suffix}", VOLUME.astype("<i2"), "gzip" if "gz" in suffix else None) as source:
        source.voxel_size, source.header.origin, source.header.nxstart = (1, 2, 3), (4, 5, 6), -7
        source.set_extended_header(np.frombuffer(b"symmetry", "V1"))
        header = source.header.astype(source.header.dtype.newbyteorder(order))
    header["machst"] = mrcfile.utils.machine_stamp_from_byte_order(order)
    content = header.tobytes() + b"symmetry" + VOLUME.astype(f"{order}i2").tobytes()
    Path(f"in{suffix}").write_bytes(gzip.compress(content) if "gz" in suffix else content)
    assert command("denoise", f"in{suffix}", *QUICK, "--axes", "yx", "--dtype", "float32")[0] == 0
    with mrcfile.open(f"in.denoised{suffix}") as result:
        np.testing.assert_allclose(result.data, smoothed(VOLUME), rtol=1e-5)
        assert (result.voxel_size.item(), result.header.origin.item()) == ((1, 2, 3), (4, 5, 6))
        assert (result.header.nxstart, result.header.dmax) == (-7, result.data.max())
        assert result.extended_header.tobytes() == b"symmetry" and "gpgrid" in result.get_labels()[1]


@pytest.mark.parametrize("suffix", [".nii", ".mrc", ".ome.zarr", ".fits"])
def test_values_and_pixel_sizes_carry_over_between_formats(command, suffix):
    described = {"axes": "ZYX", "unit": "um", "spacing": 2}
    tifffile.imwrite("in.tif", VOLUME, imagej=True, resolution=(4, 2), metadata=described)
    assert command("denoise", "in.tif", *SAME, "-o", f"a{suffix}")[0] == 0
    assert command("denoise", f"a{suffix}", *SAME, "-o", "b.ome.tif")[0] == 0
    ((axes, values, pixels),) = ome("b.ome.tif")
    np.testing.assert_array_equal(values, VOLUME, strict=True)
    assert axes == "ZYX"
    assert suffix == ".fits" or [pixels[f"PhysicalSize{a}"] for a in "XYZ"] == pytest.approx([0.25, 0.5, 2])


def test_czi_becomes_ome_tiff_with_a_series_for_each_scene(command):
    shutil.copy(CZI / "scenes.czi", "in.czi")
    values = np.arange(480).reshape(2, 2, 10, 12)
    assert command("denoise", "in.czi", *SAME)[0] == 0
    found = ome("in.denoised.ome.tif")
    np.testing.assert_array_equal([image[1] for image in found], [values, values + 1])
    axes, _, pixels = found[1]
    assert (axes, [channel["Name"] for channel in pixels["Channel"]]) == ("ZCYX", ["DAPI", "Aktin-µ"])
    assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == pytest.approx([0.2, 0.2, 1])
    assert "must end in" in command("denoise", "in.czi", "-o", "out.czi")[2]


def test_a_compressed_czi_mosaic_is_joined_with_red_first():
    (picture,) = read_image(CZI / "colour_mosaic.czi").pictures
    assert picture.colour == "RGB"
    np.testing.assert_array_equal(picture.planes(), np.arange(240).reshape(8, 10, 3))


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".mrc", ".fits"])
def test_a_file_cut_short_is_refused(command, suffix):
    np.save("in.npy", np.tile(VOLUME, (3, 3, 3)))
    command("denoise", "in.npy", *SAME, "-o", path := Path(f"a{suffix}"))
    wrap, unwrap = (gzip.compress, gzip.decompress) if "gz" in suffix else (bytes, bytes)
    content = unwrap(path.read_bytes())
    path.write_bytes(wrap(content[: len(content) // 2]))
    status, _, err = command("denoise", path, *SAME)
    assert status == 1 and err.startswith(f"error: {path}: ") and err.count("\n") == 1


def test_a_missing_library_names_the_extra(command, monkeypatch):
    nibabel.Nifti1Image(VOLUME, AFFINE).to_filename("in.nii")
    monkeypatch.delitem(sys.modules, "gpgrid_jax.io.formats.nifti", raising=False)
    monkeypatch.setitem(sys.modules, "nibabel", None)
    assert (
        command("denoise", "in.nii")[2]
        == "error: in.nii: NIfTI needs nibabel: pip install 'gpgrid-jax[science]'\n"
    )


def test_reference_files_come_back_with_their_values_and_geometry(command, shared):
    nd2, liffile = map(pytest.importorskip, ["nd2", "liffile"])
    folder = shared / "science-formats"
    assert command("denoise", folder, *SAME, "-o", "out")[1].count("unchanged") == 6
    for name in ("S0_10slices.nii.gz", "small_64D.nii"):
        before, after = nibabel.load(folder / name), nibabel.load(f"out/{name}")
        np.testing.assert_array_equal(np.asarray(after.dataobj), np.asarray(before.dataobj), strict=True)
        assert after.header.binaryblock == before.header.binaryblock
    with mrcfile.open(folder / "EMD-3001.map") as before, mrcfile.open("out/EMD-3001.map") as after:
        np.testing.assert_array_equal(after.data, before.data, strict=True)
        changed = {
            name for name in before.header.dtype.names if np.any(after.header[name] != before.header[name])
        }
        assert changed <= {"label", "nlabl", "dmean", "rms", "machst"}
        assert after.extended_header.tobytes() == before.extended_header.tobytes()
    ignored = {"ignore_keywords": ["HISTORY", "EXTEND"], "ignore_comments": ["SIMPLE", "BITPIX", "NAXIS"]}
    assert fits.FITSDiff(folder / "gc_msx_e.fits", "out/gc_msx_e.fits", **ignored).identical
    ((axes, values, pixels),) = ome("out/cluster.ome.tif")
    with nd2.ND2File(folder / "cluster.nd2") as before:
        np.testing.assert_array_equal(values, before.asarray(), strict=True)
        assert (axes, *(pixels[f"PhysicalSize{axis}"] for axis in "XYZ")) == ("TZCYX", *before.voxel_size())
        assert [channel["Name"] for channel in pixels["Channel"]] == ["5-FAM/pH 9.0", "FM 4-64/2% CHAPS"]
    with liffile.LifFile(folder / "testdata_2channel_xz.lif") as before:
        for image, (axes, values, pixels) in zip(
            before.images, ome("out/testdata_2channel_xz.ome.tif"), strict=True
        ):
            values = values.transpose(
                [axes.index(axis) for axis in [*image.sizes, *set(axes) - set(image.sizes)]]
            )
            np.testing.assert_array_equal(values.squeeze(), image.asarray(), strict=True)
            assert pixels["PhysicalSizeZ"] == pytest.approx(1e6 * np.diff(image.coords["Z"])[0])
            assert [channel["Name"] for channel in pixels["Channel"]] == ["Leica/FITC", "Leica/TRITC"]
    assert read_image(Path("out/cluster.ome.tif")).pictures[0].calibration.spacing["Z"] == 0.5
