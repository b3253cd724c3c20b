#!/usr/bin/env bash
# Queue for a slice and wait until it is there. SPOT=1 asks for one that is cheaper, and may be pre-empted.
# shellcheck source=tpu/slice.sh
source "$(dirname "$0")/slice.sh"

flags=(--node-id="$TPU_NAME" --accelerator-type="${ACCELERATOR:-v5litepod-16}")
flags+=(--runtime-version="${RUNTIME:-v2-alpha-tpuv5-lite}")
if [[ ${SPOT:-0} == 1 ]]; then flags+=(--spot); fi
queued create "${flags[@]}"

while pause; do
  case $(state || true) in
    ACTIVE) exit 0 ;;
    FAILED | SUSPENDED) echo "The request for $TPU_NAME failed; delete it with delete.sh." >&2 && exit 1 ;;
  esac
done
