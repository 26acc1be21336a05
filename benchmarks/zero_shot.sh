#!/usr/bin/env bash
# Rebuilds the zero-shot runs and reports of docs/reference/results.md under runs/. Run it again to resume.
#
#     benchmarks/zero_shot.sh DATA_FOLDER     (it holds vqa-rad/qa.jsonl and cholec-vqa/qa.jsonl)
set -euo pipefail
data=${1:?Name the folder that holds vqa-rad and cholec-vqa.}
vqagate=${VQAGATE:-.venv/bin/vqagate}

record() { # folder, rows of vqa-rad, rows of cholec-vqa, flags
  local out=runs/$1 radiology=$2 surgery=$3
  shift 3
  "$vqagate" generate "$data/vqa-rad/qa.jsonl" --out "$out/vqa-rad.jsonl" --limit "$radiology" "$@"
  "$vqagate" generate "$data/cholec-vqa/qa.jsonl" --out "$out/cholec-in.jsonl" --limit "$surgery" "$@"
  "$vqagate" generate "$data/cholec-vqa/qa.jsonl" --out "$out/cholec-out.jsonl" --limit "$surgery" \
    --out-of-template "$@"
}

report() { # folder, flags
  local out=runs/$1
  shift
  [ -f "$out/report/report.html" ] ||
    "$vqagate" evaluate "$out"/{vqa-rad,cholec-in,cholec-out}.jsonl --label clinical --out "$out/report" "$@"
}

record zero-shot 200 100
record zero-shot-vl 50 50 --vl-uncertainty
report zero-shot
report zero-shot-vl --methods vl-uncertainty,snne,qa-snne-entailment
