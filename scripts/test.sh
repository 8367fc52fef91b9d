#!/usr/bin/env bash
# Set up whatever is missing, and run pytest with these arguments.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

set_up test
cd "$root"
exec python -m pytest "$@"
