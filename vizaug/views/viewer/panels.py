"""What a page asks the viewer to show. Coordinates are (x, y) on pixel edges, as in a Sample."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import torch

from vizaug.core.sample import Sample
from vizaug.core.tensors import Array
from vizaug.core.warp import Warp
from vizaug.render.display import DisplaySettings

Points = Array | Sequence[Sequence[float]]
ShapeKind = Literal["polygon", "spotlight", "segments", "points", "inside", "outside"]
HoverGroup = int | str

THUMBNAIL_SIDE = 256
_LATTICE_NODES = 49


@dataclass(frozen=True, eq=False)
class PanelShape:
    """A shape drawn over an image.

    Attributes:
        points: (P, 2). For "segments", each pair of points is a line.
        kind: A "spotlight" is a polygon that dims the rest of the picture. "inside" hatches its polygon,
            and "outside" all of the picture but its polygon.
        label: Written at the shape's highest point, such as a patch's number.
        colour: A CSS colour, such as `render.class_colour(3)`.
        group: Shapes and panels of one group are highlighted together on hover, in every viewer and
            gallery of the page. A click inside the shape reports its group.
        selected: Drawn bolder, and its label is never hidden to make room for others.
    """

    points: Points
    kind: ShapeKind = "polygon"
    label: str = ""
    colour: str = "#ffffff"
    _: KW_ONLY
    group: HoverGroup | None = None
    selected: bool = False

    @classmethod
    def box(cls, corners: Sequence[float], label: str = "", colour: str = "#ffffff", **options: Any) -> Self:
        """The rectangle x0, y0, x1, y1. The `options` are `kind`, `group` and `selected`."""
        x0, y0, x1, y1 = corners
        return cls([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], label=label, colour=colour, **options)


@dataclass(frozen=True, eq=False)
class HeatMap:
    """Values in colour over a picture, with a scale, the opacity slider, and the value under the pointer.

    Attributes:
        values: (rows, columns), stretched over the whole picture. Values that are not finite are
            transparent. Like an image, it is cached by identity.
        name: What the values are, such as "attention".
        range: The values at the ends of the scale; by default, from 0 (or the least) to the greatest.
    """

    values: Array
    name: str = "value"
    range: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class CoordinateLink:
    """Maps a panel's coordinates to another `Panel.space`, so that zoom, pan and hover stay in step.

    Attributes:
        space: The other space's name.
        matrix: (3, 3), from (x, y, 1) here to the other space.
        lattice: Instead of a matrix, (rows, columns, 2): where a regular grid over the image maps to.
        region: A polygon in the other space. Points that map outside it are padding.
    """

    space: str
    matrix: Points | None = None
    lattice: Array | None = None
    region: Points | None = None

    @classmethod
    def from_warp(cls, warp: Warp, space: str) -> Self:
        """The link from a warp's output to its source, which is shown in `space`."""
        if warp.matrix is not None:
            return cls(space, matrix=warp.matrix, region=warp.outline())
        ys, xs = (torch.linspace(0, side, _LATTICE_NODES, dtype=torch.float64) for side in warp.size)
        lattice, _ = warp.to_source(torch.stack(torch.meshgrid(xs, ys, indexing="xy"), dim=-1))
        return cls(space, lattice=lattice, region=warp.outline())


@dataclass(frozen=True, eq=False)
class Panel:
    """One titled picture. All its text is shown as plain text.

    Attributes:
        sample: What to show; a volume shows its middle slice. With None, `message` takes its place.
        show: The "picture"; the mask as an "overlay" on it; the "mask" alone; or a strip of its one-hot
            "planes", which gets a row of its own.
        caption: Lines under the picture. None gives the image's real shape, dtype and range in a viewer,
            and nothing in a gallery.
        message: Shown where there is no sample, or no mask for a panel that needs one.
        shapes: Drawn over the picture.
        objects: Whether to draw the sample's boxes, keypoints and outlines. The user can hide them.
        space: Panels that name the same space show the same pixels, and zoom, pan and hover together.
            By default these are the panels of the same size.
        link: Maps this panel's coordinates to another space.
        max_side: A longer picture is sent as a reduced preview. Full pixels are fetched on hover.
        clickable: Whether a click on it calls the viewer's `on_click`.
        display: The user's window and bands.
        group: Highlighted together with the shapes and panels of that group; see `PanelShape`.
        grid: (rows, columns) of equal cells, drawn as lines. Hovering names the cell.
        heat: A heat map over the picture.
        marked: (H, W), true at pixels to hatch, such as boundaries or overlaps. Cached by identity.
        marked_name: What those are, for the legend and the hover text.
        margin: Space around the picture, in its pixels, for shapes that reach beyond it. The part of a
            polygon that lies out there is hatched.
        crosshair: The point (x, y) to draw two lines through. A pixel's centre is at +0.5.
        edge_labels: Text at the left, right, top and bottom, such as ("R", "L", "A", "P").
        aspect: A pixel's height over its width.
        steps: The wheel, and the up and down keys, report steps to the viewer's `on_step`, as for
            scrolling through slices. The wheel then zooms only with Ctrl.
        tells: More lines of hover text: the "colour" as shown, and the "one-hot" vector of the mask.
        headline: A few characters in large type, between the picture and its caption.
        accent: A CSS colour for the headline, and for a frame around the picture.
        scale: A colour bar beside the title: the text at its two ends, and then its CSS colours.
        exact: Sent as PNG even while a control moves, for small pictures whose exact pixels matter.
    """

    title: str
    sample: Sample | None = None
    _: KW_ONLY
    show: Literal["picture", "overlay", "mask", "planes"] = "picture"
    caption: str | None = None
    message: str = ""
    shapes: Sequence[PanelShape] = ()
    objects: bool = True
    space: str | None = None
    link: CoordinateLink | None = None
    max_side: int = 2048
    clickable: bool = False
    display: DisplaySettings | None = None
    group: HoverGroup | None = None
    grid: tuple[int, int] | None = None
    heat: HeatMap | None = None
    marked: Array | None = None
    marked_name: str = "marked"
    margin: float = 0
    crosshair: tuple[float, float] | None = None
    edge_labels: tuple[str, str, str, str] | None = None
    aspect: float = 1
    steps: bool = False
    tells: Sequence[Literal["colour", "one-hot"]] = ()
    headline: str = ""
    accent: str = ""
    scale: Sequence[str] = ()
    exact: bool = False
