add_library(lode_fuzz_targets STATIC)
lode_sources_by_folder(lode_fuzz_targets exercise.cc mutate.cc targets.cc)
add_dependencies(lode_fuzz_targets lode_cli)
target_sources(lode_fuzz_targets PRIVATE "$<FILTER:$<TARGET_OBJECTS:lode_cli>,EXCLUDE,/main.cc>"
  "$<TARGET_OBJECTS:lode_serve>")
target_link_libraries(lode_fuzz_targets
  PUBLIC lode_test_support PRIVATE absl::str_format simdjson::simdjson ZLIB::ZLIB
    ${MINIZIP_LIBRARY})
target_compile_definitions(lode_fuzz_targets PRIVATE
  "LODE_TESTS_DIR=\"${PROJECT_SOURCE_DIR}/tests\"")

add_executable(fuzz_test quick_test.cc)
target_link_libraries(fuzz_test PRIVATE lode_fuzz_targets)
gtest_discover_tests(fuzz_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)

# Every build compiles it, so that it is linted and cannot go stale.
add_library(lode_fuzzer_main OBJECT libfuzzer/main.cc)
target_link_libraries(lode_fuzzer_main PUBLIC lode_fuzz_targets)
if(LODE_SANITIZE STREQUAL "address")
  add_executable(fuzzer)
  # -fsanitize=fuzzer would link the C++ library ahead of the sanitizer's, which must come first.
  target_link_libraries(fuzzer PRIVATE "-Wl,--whole-archive,${LODE_LIBFUZZER},--no-whole-archive"
    lode_fuzzer_main)
endif()
