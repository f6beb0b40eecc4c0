// The signals that ask `lode train` to save and stop.
#pragma once

namespace lode::cli {

// From now on those signals are only noted, and a write to a closed pipe fails instead of ending
// the process. Ctrl-C or SIGTERM still ends it if that comes a second or more after the first.
void CatchStopSignals();

bool StopSignalled();

}  // namespace lode::cli
