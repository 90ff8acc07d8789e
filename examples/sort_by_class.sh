#!/usr/bin/env bash
# Usage: sort_by_class.sh MODEL FOLDER NEW_FOLDER [options of `darkcli detect`, such as --thresh 0.5]
# Copies each picture or video into a folder for each class in it, such as NEW_FOLDER/16-dog, or
# into NEW_FOLDER/nothing or NEW_FOLDER/unreadable. It needs jq, and file names in UTF-8.
set -euo pipefail
[ $# -ge 3 ] || { sed -n '2s/^# //p' "$0" >&2; exit 2; }
model=$1 source=$2 sorted=$3
[ ! -e "$sorted" ] || { echo "$sorted is there already; name a new folder" >&2; exit 2; }

status=0  # 2 if a file could not be read; the others are still sorted
found=$(darkcli detect "${@:4}" --json -- "$model" "$source") || status=$?

# A class's number keeps its folder apart from all others, whatever its name. Only NUL is in no path.
jq --slurp --join-output '
  def folder: "\(.class_id)-\(.name // "class" | gsub("[^\\w-]"; "_") | .[:50])";
  group_by(.input)[]
  | .[0].input as $file
  | map(if .error then "unreadable" else .detections[] | folder end) | unique
  | (if . == [] then "nothing" else .[] end)
  | "\($file)\u0000\(.)\u0000"' <<<"$found" | {
  while IFS= read -r -d '' file && IFS= read -r -d '' folder; do
    copy=$sorted/$folder/${file##*/}
    while [ -e "$copy" ]; do  # with --recursive, two files may have one name
      copy=$sorted/$folder/_${copy##*/}
    done
    mkdir -p -- "$sorted/$folder"
    cp -p -- "$file" "$copy" || status=2
  done
  exit "$status"
}
