#!/usr/bin/env bash
# Set up whatever is missing, and run `idisc demo` with these arguments.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

set_up ""
idisc demo "$@"
printf '\nTo have idisc in this shell:\n  source %q\n' "$root/.venv/bin/activate"
