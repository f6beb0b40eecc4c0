// How a checkpoint tells `lode train` of the Python schedulers that its program had.
#pragma once

namespace lode::internal {

// A built-in scheduler is saved as ops. They count its steps in a variable that is named after the
// learning rate's, with this suffix.
inline constexpr char kSchedulerStepsSuffix[] = "@SCHEDULER_STEPS";

// The note that names the classes of the schedulers which have no ops, if there are any.
inline constexpr char kPythonOnlyNote[] = "python_only_schedulers";

// Release 0.1 saved no ops, and only this note of one scheduler's class and state.
inline constexpr char kLoneSchedulerNote[] = "lr_scheduler";

}  // namespace lode::internal
