# Compiler and linker settings for every target.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# The hot loops are vectorised by hand, so -O3 would only cost build time and size.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(LODE_GENERATED_DIR "${PROJECT_BINARY_DIR}/generated")

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE_PROGRAM}")
  set(CMAKE_CUDA_COMPILER_LAUNCHER "${CCACHE_PROGRAM}")
endif()

# Designated initialisers leave fields to their defaults on purpose.
set(lode_cxx_options -Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition
    -fno-math-errno -ffunction-sections -fdata-sections "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 reports false overlaps in std::string's operator+, and takes the sources of a unity
  # build for headers.
  list(APPEND lode_cxx_options -Wno-restrict -Wno-subobject-linkage)
endif()
if(LODE_WERROR)
  list(APPEND lode_cxx_options -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${lode_cxx_options}>")
add_link_options(LINKER:--as-needed LINKER:--gc-sections)
# Worker threads outlive their caller, so their code must not be unloaded.
string(APPEND CMAKE_SHARED_LINKER_FLAGS " -Wl,-z,nodelete")
