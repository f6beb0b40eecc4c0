cmake_minimum_required(VERSION 3.25)
project(lode VERSION 0.2.0 LANGUAGES CXX)

option(LODE_BUILD_TESTS "Build the tests and micro-benchmarks" ON)
option(LODE_BUILD_PYTHON "Build the Python module, for which Python_EXECUTABLE needs nanobind" OFF)
option(LODE_WITH_CUDA "Build the CUDA plug-in if nvcc is found" ON)
option(LODE_TEST_EMULATED_GPU "Also run the tests on the emulated GPU" ON)
option(LODE_WERROR "Treat warnings as errors" OFF)
set(LODE_SYSROOT "" CACHE PATH "Link to the older glibc in this folder, and to all else statically")
set(LODE_SANITIZE "" CACHE STRING "With clang: 'address', which adds UBSan and the fuzzers, or 'thread'")

include(cmake/Settings.cmake)
include(cmake/Sanitizers.cmake)
include(cmake/Layers.cmake)

find_package(absl REQUIRED)
find_package(hwy REQUIRED)
find_package(Protobuf REQUIRED)
find_package(simdjson REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
include(cmake/StaticDependencies.cmake)

add_subdirectory(proto)
add_subdirectory(framework)
add_subdirectory(executor)
add_subdirectory(tools/opgen)
add_subdirectory(ops)

# The one library that the CLI, the plug-in and users' programs share.
add_library(lode SHARED)
add_library(lode::lode ALIAS lode)
target_link_libraries(lode
  PRIVATE lode_proto lode_framework lode_executor lode_ops
  PUBLIC absl::status absl::statusor absl::strings)
target_include_directories(lode PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR};${LODE_GENERATED_DIR}>")
target_compile_features(lode PUBLIC cxx_std_20)
set_target_properties(lode PROPERTIES LINK_DEPENDS "${PROJECT_SOURCE_DIR}/cmake/exports.map")
target_link_options(lode PRIVATE
  "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map" LINKER:-Bsymbolic-functions)

add_subdirectory(ops/cuda)
add_subdirectory(framework/distributed/plugin)
add_subdirectory(tools/cli)
add_subdirectory(tools/serve)
add_subdirectory(examples)
add_subdirectory(paddle_api EXCLUDE_FROM_ALL)
if(LODE_BUILD_PYTHON)
  add_subdirectory(python_api)
endif()
include(cmake/Install.cmake)

if(LODE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tools/bench)
endif()
