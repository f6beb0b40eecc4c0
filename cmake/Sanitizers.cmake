# The flags behind `make sanitize` and `make fuzz`.
if(NOT LODE_SANITIZE)
  return()
endif()

if(LODE_SANITIZE STREQUAL "address")
  # The tests share the fuzzers' instrumented library, since compiling it is most of the cost.
  set(sanitizers -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  # Python loads the runtime with LD_PRELOAD, and so do the programs that it starts.
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-runtime-dir
    OUTPUT_VARIABLE runtime_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(LODE_LIBFUZZER "${runtime_folder}/libclang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR}.a")
  add_link_options(-shared-libasan "LINKER:-rpath,${runtime_folder}")
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libstdc++.so
    OUTPUT_VARIABLE cxx_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(preloaded "${runtime_folder}/libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so:${cxx_runtime}")
  file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/with-asan"
    CONTENT "#!/bin/sh\nLD_PRELOAD=${preloaded} ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 exec \"$@\"\n"
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
elseif(LODE_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
else()
  message(FATAL_ERROR "LODE_SANITIZE is '${LODE_SANITIZE}'; expected 'address' or 'thread'")
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG -gline-tables-only -fno-omit-frame-pointer")
add_compile_options(${sanitizers})
add_link_options(${sanitizers})
