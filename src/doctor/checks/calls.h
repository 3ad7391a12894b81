#pragma once

#include "doctor/checks.h"
