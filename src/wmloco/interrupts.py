"""Taking note of the operating system's signals, in place of being interrupted by them."""

import contextlib
import signal
import threading
from collections.abc import Collection, Iterator


@contextlib.contextmanager
def noted_signals(names: Collection[str], heed_nohup: bool = False) -> Iterator[list[str]]:
    """A list that gains the name of each of these signals as it comes. `heed_nohup` leaves an ignored SIGHUP so.

    Only the main thread can take signals; in any other, the list stays empty.
    """
    noted: list[str] = []
    in_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in signal.Signals if number.name in names and in_main]
    if heed_nohup:
        numbers = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, lambda n, _: noted.append(signal.Signals(n).name)) for number in numbers}
    try:
        yield noted
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
