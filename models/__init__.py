"""The database's tables. Importing a module is what adds its tables to `Base.metadata`."""

from importlib import import_module
from pkgutil import iter_modules

from models.base import Base

for module in iter_modules(__path__, "models."):
    import_module(module.name)

__all__ = ["Base"]
