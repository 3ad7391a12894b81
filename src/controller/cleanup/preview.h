// controller/cleanup/preview.h: what a run would delete if it began now.
#pragma once

#include "controller/background/preview.h"

void deleting_preview(BackgroundPreview *preview);
void ttl_preview(BackgroundPreview *preview);
