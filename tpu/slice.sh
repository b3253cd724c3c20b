# shellcheck shell=bash
# What the other scripts share. Set TPU_NAME and ZONE; gcloud's own settings give the project.
set -euo pipefail
: "${TPU_NAME:?set TPU_NAME to a name for the slice}" "${ZONE:?set ZONE, such as us-west4-a}"

# queued VERB [FLAG...]
queued() { gcloud compute tpus queued-resources "$1" "$TPU_NAME" --zone="$ZONE" "${@:2}"; }

# on_workers all|NUMBER COMMAND
on_workers() { gcloud compute tpus tpu-vm ssh "$TPU_NAME" --zone="$ZONE" --worker="$1" --command="$2"; }

state() { queued describe --format='value(state.state)'; }

pause() { sleep "${POLL_SECONDS:-30}"; }
