from lackpy_cli.catalog.toolbox import Toolbox
from lackpy_cli.spec.specs import ArgSpec, ToolSpec

__all__ = ["ArgSpec", "ToolSpec", "Toolbox"]
