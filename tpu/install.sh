#!/usr/bin/env bash
# Install this checkout's last commit on every worker.
# shellcheck source=tpu/slice.sh
source "$(dirname "$0")/slice.sh"

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
git -C "$(dirname "$0")/.." archive --output="$folder/jaxsep.tar.gz" HEAD
gcloud compute tpus tpu-vm scp "$folder/jaxsep.tar.gz" "$TPU_NAME:jaxsep.tar.gz" --zone="$ZONE" --worker=all

# The images' own Python may be too old, so uv brings one.
on_workers all 'set -e
  rm -rf jaxsep-source && mkdir jaxsep-source && tar -xzf jaxsep.tar.gz -C jaxsep-source
  python3 -m pip install --upgrade --target jaxsep-tools uv
  jaxsep-tools/bin/uv venv --clear --python 3.12 jaxsep-env
  jaxsep-tools/bin/uv pip install --python jaxsep-env "./jaxsep-source[tpu,gcs]"'
