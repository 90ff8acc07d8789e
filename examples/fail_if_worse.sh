#!/usr/bin/env bash
# Usage: fail_if_worse.sh DATA BASELINE CANDIDATE [what else `darkcli eval` needs, such as the cfg]
# The status is 1 if the candidate is worse than luck explains, 2 if that could not be judged,
# and otherwise 0. It needs jq.
set -euo pipefail
trap 'exit 2' ERR
[ $# -ge 3 ] || { sed -n '2s/^# //p' "$0" >&2; exit 2; }
candidate=$3

# A line of JSON for each of the two, the better one first.
scores=$(darkcli eval "$@" --json)
best=$(jq --slurp '
  if length != 2 or any(.rank == null) then error("two checkpoints must be scored, at one size")
  elif .[0].errors.cause then error(.[0].errors.cause.message)
  elif .[0] | .map and .map_judged == null then error("too few objects to judge by")
  elif .[0].lead | .low > 0 and (.significant | not) then error("too few pictures to judge by")
  else .[0] end' <<<"$scores")
jq --raw-output '"\(.weights): \((.map // .top1) * 10000 | round / 100)%"' <<<"$scores"

winner=$(jq --raw-output .weights <<<"$best")
significant=$(jq .lead.significant <<<"$best")
if [ "$significant" != true ]; then
  echo "pass: no difference beyond luck"
elif [ "$winner" -ef "$candidate" ]; then
  echo "pass: the candidate is better"
else
  echo "FAIL: the candidate is worse"
  exit 1
fi
