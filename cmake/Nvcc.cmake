# Sets lode_nvcc_is_usable and, if it is, CMAKE_CUDA_COMPILER and CMAKE_CUDA_ARCHITECTURES.
set(lode_nvcc_is_usable OFF)

if(CMAKE_CUDA_COMPILER)
  set(nvcc "${CMAKE_CUDA_COMPILER}")
elseif(DEFINED ENV{CUDACXX})
  set(nvcc "$ENV{CUDACXX}")
else()
  find_program(nvcc nvcc PATHS "$ENV{CUDA_PATH}/bin" NO_CACHE)
endif()
if(NOT nvcc)
  message(STATUS "No nvcc found: building without the CUDA plug-in")
  return()
endif()

execute_process(COMMAND "${nvcc}" --version OUTPUT_VARIABLE said ERROR_QUIET)
if(said MATCHES "release ([0-9.]+)" AND CMAKE_MATCH_1 VERSION_LESS 12.0)
  message(WARNING "${nvcc} is from CUDA ${CMAKE_MATCH_1}, but the plug-in needs 12.0 or later: "
    "building without it. Set CUDACXX to a newer nvcc.")
  return()
endif()

# An earlier failure is not remembered, so that mending the machine is enough.
if(NOT CMAKE_CUDA_COMPILER)
  unset(CMAKE_CUDA_COMPILER CACHE)
endif()
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(WARNING "${nvcc} cannot compile a trivial program: building without the CUDA plug-in. "
    "If this machine's C++ compiler is too new for it, set CUDAHOSTCXX to an older one.")
  return()
endif()
set(lode_nvcc_is_usable ON)

# One architecture compiles quickest: that of the machine's oldest GPU, or else the oldest that
# CUDA 13 knows. Later GPUs run its PTX, which the driver takes some seconds to translate.
if(NOT CMAKE_CUDA_ARCHITECTURES)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE said ERROR_QUIET TIMEOUT 30)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]\n" own "${said}")
  list(TRANSFORM own REPLACE "[.\n]" "")
  list(SORT own COMPARE NATURAL)
  list(POP_FRONT own oldest)
  execute_process(COMMAND "${nvcc}" --list-gpu-arch OUTPUT_VARIABLE known ERROR_QUIET)
  if(oldest AND known MATCHES "compute_${oldest}\n")
    set(CMAKE_CUDA_ARCHITECTURES ${oldest})
  else()
    set(CMAKE_CUDA_ARCHITECTURES 75)
  endif()
endif()
# Commas pass through make, pip and the shell more easily than semicolons.
string(REPLACE "," ";" CMAKE_CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
message(STATUS "Building the CUDA plug-in for architectures ${CMAKE_CUDA_ARCHITECTURES}")
