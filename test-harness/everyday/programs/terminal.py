"""Programs for a terminal. Each says "ready PID" once it can be disturbed."""

import os
import signal
import sys


def ready():
    print("ready", os.getpid(), flush=True)


def echo():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    ready()
    for line in sys.stdin:
        if line == "suspend\n":  # as an editor does, having read Ctrl-Z in raw mode
            os.kill(0, signal.SIGTSTP)
        elif line == "stop\n":
            os.kill(os.getpid(), signal.SIGSTOP)
        print(f"heard {line.strip().upper()}", flush=True)


def signals():
    """Names every signal that arrives, up to SIGTERM."""
    wanted = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2,
              signal.SIGALRM, signal.SIGTERM, signal.SIGWINCH}
    signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
    ready()
    number = None
    while number != signal.SIGTERM:
        number = signal.sigwait(wanted)
        resized = number == signal.SIGWINCH and os.isatty(0)
        print(f"<{number.name}>", *(os.get_terminal_size(0) if resized else ()), flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
