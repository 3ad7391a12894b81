// controller/generate/preview.h: what the reconciler would do for a generating policy.
#pragma once

#include "controller/background/preview.h"

void generate_preview(BackgroundPreview *preview);
