from .adding import add as add
from .indexing import index as index
from .options import Summary as Summary
from .temporary import temporary_collection as temporary_collection
from .watching import watch as watch
