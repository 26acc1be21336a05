#!/usr/bin/env bash
# Rebuilds the fine-tuned backbones of docs/reference/results.md under models/, and their runs and reports under runs/.
# Run it again to resume.
#
#     benchmarks/finetuned.sh DATA_FOLDER [STEP...]
#
# Steps: compact, runs, runs-vl, certify, surgicalgpt, pitvqa, lora.
set -euo pipefail
data=${1:?Name the folder that holds cholec-vqa.}/cholec-vqa
shift
vqagate=${VQAGATE:-.venv/bin/vqagate}
videos=(VID68 VID70 VID73 VID74 VID75)

train() { # architecture, held-out video, flags
  "$vqagate" finetune "$data/qa.jsonl" --architecture "$1" --hold-out "$2" --out "models/$1-$2" "${@:3}"
}

study() { # folder, rows a video, methods, flags
  local out=runs/$1 wording video
  for wording in in out; do
    for video in ${only:-${videos[@]}}; do
      VQAGATE_BACKBONE=models/compact-$video "$vqagate" generate "$data/qa.jsonl" --cases "$video" --limit "$2" \
        --out "$out/$video/$wording.jsonl" $([ $wording = in ] || echo --out-of-template) "${@:4}"
    done
    cat "$out"/VID*/$wording.jsonl >"$out/compact-$wording.jsonl"
  done
  [ -f "$out/report/report.html" ] ||
    "$vqagate" evaluate "$out"/compact-{in,out}.jsonl --label clinical --methods "$3" --out "$out/report"
}

certify() { # trains on two videos; of the other three, calibrates on one part and tries that on the other
  local out=runs/certified parts=(VID68 VID73,VID75) part risk file
  "$vqagate" finetune "$data/qa.jsonl" --hold-out VID68,VID73,VID75 --boxes "$data/frames.jsonl" --out models/certified
  for part in "${parts[@]}"; do
    VQAGATE_BACKBONE=models/certified "$vqagate" generate "$data/qa.jsonl" --cases "$part" --out "$out/$part.jsonl"
  done
  for part in 0 1; do
    for risk in 0.1 0.2; do
      file=$out/${parts[part]}-$risk
      [ -f "$file/report.html" ] && continue
      "$vqagate" calibrate "$out/${parts[part]}.jsonl" --scope these-cases --by-type --max-risk $risk --out "$file.json" || continue
      VQAGATE_CALIBRATION=$file.json "$vqagate" evaluate "$out/${parts[1 - part]}.jsonl" --label clinical --methods gate --out "$file"
    done
  done
}

for step in ${@:-compact runs runs-vl certify surgicalgpt pitvqa lora}; do
  case $step in
    compact) for video in "${videos[@]}"; do train compact "$video" --boxes "$data/frames.jsonl"; done ;;
    runs) study finetuned 100 dse,dse-loose,snne,qa-snne-embedding,qa-snne-entailment,qa-snne-cross-encoder,gate ;;
    runs-vl) only=VID73 study finetuned-vl 30 vl-uncertainty,snne,qa-snne-entailment,gate --vl-uncertainty ;;
    certify) certify ;;
    surgicalgpt | pitvqa) train "$step" VID75 --max-minutes 10 ;;
    lora) train lora VID75 --limit 300 --rounds 3 ;;
    *) echo "Unknown step: $step" >&2 && exit 2 ;;
  esac
done
