"""usage.py FILE SECONDS COMMAND...

Runs a command under a cap on processor time, and writes its exit status, peak mebibytes and processor seconds to a
file. It is a process of its own because a child's peak memory starts from its parent's.
"""

import os
import resource
import sys
from pathlib import Path

if __name__ == "__main__":
    report, seconds, *command = sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_CPU, (int(seconds), int(seconds)))
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    processor = usage.ru_utime + usage.ru_stime
    Path(report).write_text(f"{os.waitstatus_to_exitcode(status)} {usage.ru_maxrss >> 10} {processor}")
