"""Encodes an output sample's image, mask and extras as files that hold them exactly."""

import gzip

import nibabel
import numpy as np
import torch
from torch import Tensor

from vizaug.core.extra import Extra
from vizaug.core.sample import Sample
from vizaug.core.tensors import can_hold
from vizaug.io.writing import encode_image


def encode_image_file(sample: Sample, for_yolo: bool) -> tuple[str, bytes]:
    """The file's suffix and contents."""
    if len(sample.size) == 3:
        return _encode_nifti(sample.image, sample.affine)
    return encode_image(_widen_half_floats(sample.image), sample.alpha, as_pages=for_yolo)


def encode_mask_file(sample: Sample) -> tuple[str, bytes]:
    assert sample.mask is not None
    return encode_extra_file(Extra(sample.mask, "ids"), sample)


def encode_extra_file(extra: Extra, sample: Sample) -> tuple[str, bytes]:
    planes = extra.data.reshape(-1, *sample.size)
    if extra.kind == "ids":
        planes = _narrow_ids(planes)
    if len(sample.size) == 3:
        return _encode_nifti(planes, sample.affine)
    return encode_image(_widen_half_floats(planes))


def _narrow_ids(ids: Tensor) -> Tensor:
    ends = ids.long().aminmax()
    dtypes = (torch.uint8, torch.uint16, torch.int32)
    fitting = (dtype for dtype in dtypes if all(can_hold(dtype, int(end)) for end in ends))
    return ids.to(next(fitting, torch.int64))


def _widen_half_floats(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def _encode_nifti(channels: Tensor, affine: Tensor | None) -> tuple[str, bytes]:
    """The header is made anew, so nothing of the source's, such as a patient's name, is carried over."""
    array = _widen_half_floats(channels[0] if len(channels) == 1 else channels.movedim(0, -1)).numpy()
    volume = nibabel.Nifti1Image(array, np.eye(4) if affine is None else affine.numpy(), dtype=array.dtype)  # type: ignore[no-untyped-call]
    return ".nii.gz", gzip.compress(volume.to_bytes(), compresslevel=3, mtime=0)
