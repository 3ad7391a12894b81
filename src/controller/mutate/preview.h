// controller/mutate/preview.h: what the reconciler would change for a policy with mutateExisting.
#pragma once

#include "controller/background/preview.h"

void mutate_preview(BackgroundPreview *preview);
