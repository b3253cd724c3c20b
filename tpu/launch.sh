#!/usr/bin/env bash
# Start `jaxsep train ARGUMENT...` on every worker, in the background. Its exit status goes to jaxsep.status.
# shellcheck source=tpu/slice.sh
source "$(dirname "$0")/slice.sh"
: "${1:?usage: launch.sh CONFIG [KEY=VALUE...] -o gs://BUCKET/RUN}"

job="../jaxsep-env/bin/jaxsep train $(printf '%q ' "$@")--cluster tpu; echo \$? > ../jaxsep.status"
on_workers all "rm -f jaxsep.status; cd jaxsep-source; nohup bash -c $(printf '%q' "$job") >> ../jaxsep.log 2>&1 < /dev/null &"
