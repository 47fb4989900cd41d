"""A child process's entry point.

Its arguments are the descriptor of its `TurnMarker`, and its name: `classifier`, or `worker N`.
"""

import gc
import importlib
import logging
import sys
import traceback

from canthus.models.errors import CanthusError

if __name__ == "__main__":
    # Importing makes some 150,000 objects that last. Searching them for garbage would slow the
    # start, and later hold up a frame now and then.
    gc.disable()
    from canthus.stream.processes.parent import Parent

    parent, logger = Parent(), logging.getLogger("canthus")
    logger.addHandler(parent)
    logger.setLevel(logging.INFO)
    program = sys.argv[2].split()[0]
    try:
        module = importlib.import_module(f"canthus.stream.processes.{program}_process")
        gc.freeze()
        gc.enable()
        module.main(parent)
    except CanthusError as error:
        logger.critical("%s", error)
        parent.exit(1)
    except Exception:
        if not parent.gone.is_set():
            traceback.print_exc()
        parent.exit(1)
    parent.exit(0)
