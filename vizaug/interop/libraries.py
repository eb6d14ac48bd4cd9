"""The other libraries, and what they call the options that they share with vizaug."""

from vizaug.interop.syntax_tree import CodeName

TV, ALBU, MONAI = "torchvision", "albumentations", "monai"
ALL_LIBRARIES = (TV, ALBU, MONAI)

# The dictionary keys in generated MONAI code.
IMAGE_KEY, MASK_KEY = "image", "mask"
BOTH_KEYS = (IMAGE_KEY, MASK_KEY)

# OpenCV's and Pillow's constants are written out, so that converting imports neither.
CV_INTERPOLATIONS = {
    "nearest": CodeName("cv2.INTER_NEAREST"),
    "nearest-exact": CodeName("cv2.INTER_NEAREST_EXACT"),
    "bilinear": CodeName("cv2.INTER_LINEAR"),
    "bicubic": CodeName("cv2.INTER_CUBIC"),
}
CV_INTERPOLATION_IDS = {0: "nearest", 1: "bilinear", 2: "bicubic", 3: "bilinear", 5: "bilinear", 6: "nearest"}
CV_BORDERS = {
    "constant": CodeName("cv2.BORDER_CONSTANT"),
    "edge": CodeName("cv2.BORDER_REPLICATE"),
    "symmetric": CodeName("cv2.BORDER_REFLECT"),
    "reflect": CodeName("cv2.BORDER_REFLECT_101"),
}
CV_BORDER_IDS = {0: "constant", 1: "edge", 2: "symmetric", 4: "reflect"}
PILLOW_INTERPOLATION_IDS = {0: "nearest", 2: "bilinear", 3: "bicubic"}


def tv_interpolation(name: str) -> CodeName:
    return CodeName(f"v2.InterpolationMode.{name.upper().replace('-', '_')}")
