"""Real pictures: crops of the photographs that come with scikit-image."""

from collections.abc import Sequence
from importlib.resources import files
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# No photograph is in both groups, and each group has colour and grey ones.
FOR_SAMPLES = (
    "astronaut.png",
    "coffee.png",
    "motorcycle_left.png",
    "ihc.png",
    "coins.png",
    "grass.png",
)
HELD_OUT = ("chelsea.png", "rocket.jpg", "camera.png", "retina.jpg", "brick.png", "gravel.png")

# ImageNet's, for each colour.
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def crop(name: str, side: int, random: Random) -> NDArray[Any]:
    """Returns a square of at least half the photograph's shorter side, mirrored or not."""
    with (files("skimage") / "data" / name).open("rb") as file:
        photograph = Image.open(file).convert("RGB")
    size = round(min(photograph.size) * random.uniform(0.5, 1))
    left, top = (random.randint(0, whole - size) for whole in photograph.size)
    square = photograph.resize((side, side), box=(left, top, left + size, top + size))
    pixels = np.asarray(square, np.float32)[:, :: random.choice((1, -1))]
    return np.asarray((pixels / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)


def crops(names: Sequence[str], count: int, side: int) -> NDArray[Any]:
    """Returns a seeded, normalized batch that takes the photographs in turn."""
    random = Random(0)
    return np.array([crop(names[n % len(names)], side, random) for n in range(count)])
