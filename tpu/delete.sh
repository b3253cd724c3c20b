#!/usr/bin/env bash
# Delete the slice and its request. Runs in a bucket are not touched.
# shellcheck source=tpu/slice.sh
source "$(dirname "$0")/slice.sh"

queued delete --force --quiet
