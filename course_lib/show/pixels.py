"""Images, drawn pixel for pixel."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from .picture import Frame, drawing


@drawing
def images(named: Mapping[str, ArrayLike], title: str, footer: str) -> Frame:
    """Grey images side by side, with 0 as black and 1 as white."""
    if not 1 <= len(named) <= 6 or any(np.ndim(image) != 2 for image in named.values()):
        raise ValueError("Give 1 to 6 images, each a 2-D array.")
    side = min(2.6, 6.6 / len(named) - 0.15)
    frame = Frame(title, footer, f"Images of {', '.join(named)}.", side + 1.05)
    panels = frame.panels([1] * len(named), 0.25, 0.25, 0.7, 0.35, 0.15)
    for axes, (name, image) in zip(panels, named.items(), strict=True):
        axes.imshow(image, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        axes.set(title=name, xticks=[], yticks=[])
        axes.spines[:].set_visible(True)
    return frame
