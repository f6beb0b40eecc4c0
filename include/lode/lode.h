// Lode's public C++ API is what these headers declare, outside namespace `internal`.
#pragma once

#include "executor/compare.h"
#include "executor/plan.h"
#include "executor/scope.h"
#include "framework/base/status.h"
#include "framework/builder/program_builder.h"
#include "framework/device/memory_use.h"
#include "framework/device/pinned_pool.h"
#include "framework/graph/export.h"
#include "framework/io/model.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"
#include "ops/autodiff/backward.h"
#include "ops/control/control_flow.h"
#include "ops/layers/layers.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"
