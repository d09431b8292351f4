"""The checker's table. Each module here has `ROWS`, a dict from a name to a row."""

import pkgutil
from importlib import import_module

ROWS = {
    f"{module.name}: {name}": row
    for module in pkgutil.iter_modules(__path__)
    for name, row in import_module(f"{__name__}.{module.name}").ROWS.items()
}
