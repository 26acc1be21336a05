#!/usr/bin/env bash
# QA-SNNE where its paper claims the gain: a general model's whole sentences, on reworded questions.
#
#     benchmarks/qa_snne_trial.sh DATA [OUT]
#
# Run it from the checkout. It takes about 20 minutes on one core. Only the first step resumes.
set -euo pipefail
data=${1:?Name the folder that holds photo-vqa.} out=${2:-runs/qa-snne}
vqagate=${VQAGATE:-.venv/bin/vqagate}
export VQAGATE_PROFILE=cpu VQAGATE_PREMISE_PROBE=false VQAGATE_MIRROR_PROBE=false
mkdir -p "$out"
"$vqagate" generate "$data/photo-vqa/qa.jsonl" \
  --paraphrases "$(dirname "$0")/whole_sentences.csv" --out "$out/all.jsonl"

# SmolVLM often replies in a word although it is asked for a sentence. These are the rows where it did not.
python3 - "$out" <<'EOF'
import json, pathlib, statistics, sys

out = pathlib.Path(sys.argv[1])
with (out / "sentences.jsonl").open("w") as kept:
    for line in (out / "all.jsonl").open():
        if statistics.median(len(each.split()) for each in json.loads(line)["generated_answers"]) >= 4:
            kept.write(line)
EOF

"$vqagate" evaluate "$out/all.jsonl" "$out/sentences.jsonl" --out "$out/small" \
  --methods snne,qa-snne-entailment,qa-snne-embedding,qa-snne-cross-encoder
VQAGATE_ENTAILMENT_MODEL=facebook/bart-large-mnli VQAGATE_EMBEDDING_MODEL=sentence-transformers/all-mpnet-base-v2 \
  VQAGATE_ALIGNER_DTYPE=auto "$vqagate" evaluate "$out/sentences.jsonl" --out "$out/large" \
  --methods snne,qa-snne-entailment,qa-snne-embedding
