"""The wall time of `idisc init`, with the start of Spark, on a term with 100 events a student.

python -m benchmarks.init [STUDENTS]
"""

import subprocess
import sys
from functools import partial

from .harness import seconds, term

if __name__ == "__main__":
    students = int(sys.argv[1]) if sys.argv[1:] else 200_000
    folder = term(students).parent
    command = [sys.executable, "-m", "idisc_spark", "init", folder / "events", folder / "students"]
    print(f"init on {students:,} students: {seconds(partial(subprocess.run, command, check=True)):.0f} s")
