// What the headers of Paddle Inference's C++ API share, as Lode implements it.
//
// That API is all inline, over the C API. No string, vector or exception crosses into the library,
// so a client may have any standard library and any of its ABIs.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "pd_inference_api.h"

namespace paddle_infer {

// What every failure throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum DataType { FLOAT32, INT64, INT32, UINT8, INT8, FLOAT16, BOOL, FLOAT64, BFLOAT16 };
enum class PlaceType { kUNK = -1, kCPU, kGPU, kXPU, kIPU, kCUSTOM };
enum class DataLayout { kUNK = -1, kAny, kNHWC, kNCHW };

namespace detail {

// Lives for the length of one call of the C API.
class ErrorCheck {
 public:
  ErrorCheck() : previous_(PD_SetCallerChecksErrors(1)) {}
  ~ErrorCheck() { PD_SetCallerChecksErrors(previous_); }
  ErrorCheck(const ErrorCheck&) = delete;
  ErrorCheck& operator=(const ErrorCheck&) = delete;

  void ThrowIfFailed() const {
    if (const char* error = PD_GetLastError()) throw Error(error);
  }

 private:
  PD_Bool previous_;
};

template <class... Parameters, class... Arguments>
void Call(void (*function)(Parameters...), Arguments... arguments) {
  const ErrorCheck check;
  function(arguments...);
  check.ThrowIfFailed();
}

template <class Result, class... Parameters, class... Arguments>
Result Get(Result (*function)(Parameters...), Arguments... arguments) {
  const ErrorCheck check;
  const Result result = function(arguments...);
  check.ThrowIfFailed();
  return result;
}

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// As Get, for a result that `destroy` frees.
template <class T, class... Parameters, class... Arguments>
Owned<T> Take(void (*destroy)(T*), T* (*function)(Parameters...), Arguments... arguments) {
  const ErrorCheck check;
  Owned<T> result(function(arguments...), destroy);
  check.ThrowIfFailed();
  return result;
}

template <class Object>
std::vector<std::string> TakeNames(PD_OneDimArrayCstr* (*function)(Object*), Object* object) {
  const Owned<PD_OneDimArrayCstr> names = Take(PD_OneDimArrayCstrDestroy, function, object);
  return std::vector<std::string>(names->data, names->data + names->size);
}

}  // namespace detail
}  // namespace paddle_infer
