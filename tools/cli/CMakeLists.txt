find_package(CLI11 REQUIRED)
find_library(MINIZIP_LIBRARY minizip REQUIRED)

add_executable(lode_cli)
lode_sources_by_folder(lode_cli *.cc */*.cc)
set_target_properties(lode_cli PROPERTIES OUTPUT_NAME lode)
target_link_libraries(lode_cli
  PRIVATE lode absl::str_format CLI11::CLI11 simdjson::simdjson ${MINIZIP_LIBRARY})

# CLI11 is slow to compile and runs once, so it is kept apart and small.
set_source_files_properties(main.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS -Os
  COMPILE_DEFINITIONS "LODE_VERSION=\"${PROJECT_VERSION}\"")
