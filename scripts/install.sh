#!/usr/bin/env bash
# In place of RCCL's install.sh: run it from the top of the RCCL checkout, with the same arguments.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"
exec_xtask build rccl "$@"
