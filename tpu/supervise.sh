#!/usr/bin/env bash
# Create a slice, install, launch, and do it again after each pre-emption until training ends.
# The slice is deleted after success, and kept for its logs after a failure.
# shellcheck source=tpu/slice.sh
source "$(dirname "$0")/slice.sh"
here=$(dirname "$0")
if [[ " $* " != *" -o gs://"* && " $* " != *" --output"[\ =]"gs://"* ]]; then
  echo "A slice's disks go with it; give the run as -o gs://BUCKET/RUN." >&2 && exit 2
fi

preempted() { [[ $(state || true) =~ ^(SUSPENDING|SUSPENDED|FAILED)$ ]]; }

# Prints training's exit status, or nothing after a pre-emption.
attempt() {
  if ! { "$here/install.sh" && "$here/launch.sh" "$@"; } >&2; then
    preempted || echo 1
    return
  fi
  until status=$(on_workers 0 'cat jaxsep.status' 2> /dev/null); do
    pause
    if preempted; then return; fi
  done
  if [[ $status != 0 ]]; then
    pause # a failure may be the first sign of a pre-emption, and 130 is a stop on SIGTERM
    if [[ $status == 130 ]] || preempted; then return; fi
  fi
  echo "$status"
}

while "$here/create.sh"; do
  status=$(attempt "$@")
  if [[ -n $status && $status != 0 ]]; then
    echo "Training failed with status $status. See logs.sh; the slice is billed until you run delete.sh." >&2
    exit "$status"
  fi
  while [[ $(state || true) == SUSPENDING ]]; do pause; done
  "$here/delete.sh"
  if [[ $status == 0 ]]; then exit 0; fi
done
exit 1
