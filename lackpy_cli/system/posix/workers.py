"""Moved."""

from lackpy_cli.system.processes import ending_with_us as ending_with_us
from lackpy_cli.system.processes import kill as kill
