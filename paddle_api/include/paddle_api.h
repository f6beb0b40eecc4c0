// Clients include this beside paddle_inference_api.h, or in its place.
#pragma once

#include "paddle_inference_api.h"
