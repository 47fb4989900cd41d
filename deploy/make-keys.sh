#!/bin/sh
# Makes DIR/classifier and DIR/worker, two key folders that accept each other.
# Keys that are already there are kept, so it is safe to run again.
set -eu
folder=${1:?usage: make-keys.sh DIR}

classifier=$(canthus keys show --keys "$folder/classifier")
worker=$(canthus keys show --keys "$folder/worker")
canthus keys allow workers "$worker" --role worker --keys "$folder/classifier"
canthus keys trust "$classifier" --keys "$folder/worker"
