"""tifffile and imagecodecs, silenced: they log every oddity of a file, readable or not."""

import logging
import warnings

import imagecodecs
import tifffile

__all__ = ["imagecodecs", "tifffile"]

for _name in __all__:
    logging.getLogger(_name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module=_name)
