# One archive of the libraries whose unpacked sources are in SOURCES. Debian's own archives cannot
# go into a shared library. tools/dev/static-dependencies runs this.
cmake_minimum_required(VERSION 3.25)
project(dependencies LANGUAGES CXX)

file(GLOB abseil "${SOURCES}/abseil-*")
file(GLOB protobuf "${SOURCES}/protobuf-*/src")
file(GLOB simdjson "${SOURCES}/simdjson-*")

set(patterns base container debugging hash numeric profiling status strings synchronization time types)
list(TRANSFORM patterns REPLACE ".+" "${abseil}/absl/\\0/*.cc")
file(GLOB_RECURSE sources RELATIVE "${SOURCES}" ${patterns})
set(folder "${protobuf}/google/protobuf")
file(GLOB more RELATIVE "${SOURCES}" "${folder}/*.cc" "${folder}/io/*.cc" "${folder}/stubs/*.cc")
list(APPEND sources ${more})
list(FILTER sources EXCLUDE REGEX "test|benchmark|fuzzer|print_hash_of|gentables")
# Protobuf's well-known types, which no message of Lode's uses.
list(FILTER sources EXCLUDE REGEX "/(api|duration|empty|field_mask|source_context|struct|timestamp|type|wrappers)\\.pb")
list(TRANSFORM sources PREPEND "${SOURCES}/")

add_library(dependencies STATIC ${sources} "${simdjson}/src/simdjson.cpp" newer_glibc.cc)
target_include_directories(dependencies
  PRIVATE "${abseil}" "${protobuf}" "${simdjson}/include" "${simdjson}/src")
target_compile_definitions(dependencies PRIVATE NDEBUG HAVE_ZLIB=1 SIMDJSON_THREADS_ENABLED=1)
target_compile_options(dependencies PRIVATE -std=c++17 -Os -w -fPIC -ffunction-sections -fdata-sections)
set_source_files_properties("${simdjson}/src/simdjson.cpp" PROPERTIES COMPILE_OPTIONS -O2)
