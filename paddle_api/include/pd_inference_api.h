// All of Paddle Inference's C API, as Lode implements it.
#pragma once

#include "pd_common.h"
#include "pd_config.h"
#include "pd_lode.h"
#include "pd_predictor.h"
#include "pd_tensor.h"
#include "pd_types.h"
#include "pd_utils.h"
