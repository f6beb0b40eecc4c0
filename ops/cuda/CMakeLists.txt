# The CUDA plug-in. tests/emulator builds the same sources again for the emulated runtime.

# Makes a plug-in from the files in this folder and in ops/*/cuda. Each folder is one translation
# unit, whose `extension` picks the compiler.
function(lode_add_plugin target extension)
  set(ops ${PROJECT_SOURCE_DIR}/ops)
  file(GLOB family_folders CONFIGURE_DEPENDS LIST_DIRECTORIES true ${ops}/*/cuda)
  add_library(${target} SHARED)
  foreach(folder ${ops}/cuda ${family_folders})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc ${folder}/*.cu)
    list(TRANSFORM sources REPLACE "(.+)" "#include \"\\1\"  // NOLINT\n")
    list(JOIN sources "" includes)
    file(RELATIVE_PATH name ${ops} ${folder})
    string(REPLACE "/" "_" name ${name})
    file(CONFIGURE OUTPUT ${name}.${extension} CONTENT "${includes}")
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.${extension})
  endforeach()
  target_link_libraries(${target} PRIVATE lode ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE LINKER:--no-undefined)
endfunction()

if(NOT LODE_WITH_CUDA)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/Nvcc.cmake)
if(NOT lode_nvcc_is_usable)
  return()
endif()

enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # Unknown to CMake before 3.25.2.

lode_add_plugin(lode_cuda cu)
list(JOIN CMAKE_CUDA_ARCHITECTURES " and sm_" architectures)
string(REGEX REPLACE "-real|-virtual" "" architectures "${architectures}")
target_compile_definitions(lode_cuda PRIVATE
  LODE_CUDA_ARCHITECTURES="${architectures}"
  LODE_CUDA_CACHE_MB=512
  LODE_CUBLAS_WORKSPACE_KB=4096
  LODE_CUBLAS_LIBRARY="libcublas.so.${CUDAToolkit_VERSION_MAJOR}")
target_compile_options(lode_cuda PRIVATE
  --extended-lambda --expt-relaxed-constexpr
  --Werror=cross-execution-space-call --diag-error=20011,20014  # Host calls in device code.
  --diag-suppress=2810)  # Takes any assignment to a Status for an ignored result.
set_target_properties(lode_cuda PROPERTIES
  CUDA_RUNTIME_LIBRARY Static
  CUDA_VISIBILITY_PRESET hidden
  BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR}
  INSTALL_RPATH "$ORIGIN;${CUDAToolkit_LIBRARY_DIR}")
# Keeps this copy of the runtime apart from any other in the process.
target_link_options(lode_cuda PRIVATE LINKER:--exclude-libs,ALL)
