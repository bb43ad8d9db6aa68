"""Settings for a whole process that is ours: the command line's, or a worker's."""

import gc
import os
import signal
import sys
import time
from threading import Thread

_SECONDS_TO_CLEAR_UP = 3


def tune_process() -> None:
    # Importing Numba and building vocabularies make many objects and few cycles. Collecting at Python's
    # usual rate would take a fifth of a short command.
    gc.set_threshold(200_000)


def stop_on_signals() -> None:
    """Ctrl-C and SIGTERM unwind the command. Should a long library call hold that up, the process just ends:
    the next run mends whatever a killed one leaves."""
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)

    def watch() -> None:
        [number] = os.read(signals, 1)
        time.sleep(_SECONDS_TO_CLEAR_UP)
        os._exit(128 + number)

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    signal.set_wakeup_fd(wakeup)
    Thread(target=watch, daemon=True).start()
