#!/bin/sh
# Fine-tune the bundled weights on detections that you corrected in QGIS, and detect again.
# Usage: correct_and_retrain.sh SCENE CORRECTED.gpkg REVIEWED_AREA RESULT_FOLDER [train options]
set -eu
scene=$1 labels=$2 reviewed=$3 result=$4
shift 4
sardet train "$scene" --truth "$labels" --aoi "$reviewed" --weights bundled -o "$result" "$@"
sardet detect "$scene" --weights "$result/best.safetensors" -o "$result/ships.gpkg"
