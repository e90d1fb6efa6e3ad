"""`python forking.py CACHE ARGS...` is `lackpy ARGS...`, forked by the daemon of another cache.

The command itself sees no daemon, so it keeps no server or connection for the next.
"""

import os
import sys

from lackpy_cli import __main__
from lackpy_cli.daemon import address, client

folder = os.path.join(sys.argv.pop(1), "daemon")
sys.orig_argv = [sys.executable, *sys.argv]
sys.path[0] = os.getcwd()  # As with `python -m`.
own_folder, address.folder = address.folder, lambda: folder
client.hand_over()
address.folder = own_folder
__main__.main()
