#!/usr/bin/env bash
# Follow the log of one worker, or of all.
# shellcheck source=tpu/slice.sh
source "$(dirname "$0")/slice.sh"

on_workers "${1:-0}" 'tail -n 50 -F jaxsep.log'
