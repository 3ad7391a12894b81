// controller/generate/reconciler.h: creates the objects of generating policies, and keeps them in
// step. What to do is decided in scan/generate. controller/generate/internal.h has the design.
#pragma once

#include "controller/background/background.h"

extern const BackgroundReconciler generate_reconciler;
